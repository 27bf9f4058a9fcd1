<library path="softgate_controller">
  <class name="softgate_controller/GatedController" type="softgate_controller::GatedController"
         base_class_type="controller_interface::ChainableControllerInterface">
    <description>Blends a model-based and a conservative controller by the weight of Softgate's gate.</description>
  </class>
</library>
