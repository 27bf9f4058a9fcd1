// A chainable controller for ros2_control (Jazzy). Two controllers before it write the reference interfaces
// NAME/COMMAND/model_based and NAME/COMMAND/conservative, and it sends the hardware their blend by the gate's weight.
#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "controller_interface/chainable_controller_interface.hpp"
#include "diagnostic_msgs/msg/diagnostic_array.hpp"
#include "gated_loop.hpp"
#include "pluginlib/class_list_macros.hpp"
#include "rclcpp/rclcpp.hpp"
#include "std_srvs/srv/trigger.hpp"

namespace softgate_controller {

using controller_interface::CallbackReturn;
using controller_interface::InterfaceConfiguration;
using controller_interface::return_type;
using diagnostic_msgs::msg::DiagnosticArray;
using diagnostic_msgs::msg::DiagnosticStatus;
using rclcpp_lifecycle::State;
using std_srvs::srv::Trigger;
using Names = std::vector<std::string>;

// A power cut leaves the old file or the new one, whole.
static bool replace_file(const std::string& path, const std::string& bytes) {
  const std::string draft = path + ".new";
  const int file = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  if (file < 0) return false;
  const bool whole = ::write(file, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()) && !::fsync(file);
  return !::close(file) && whole && !std::rename(draft.c_str(), path.c_str());
}

class GatedController : public controller_interface::ChainableControllerInterface {
 public:
  CallbackReturn on_init() override {
    auto_declare<std::string>("bundle", "");
    auto_declare<std::string>("state_file", "");
    for (const char* name : {"sensors", "commands", "context"}) auto_declare<Names>(name, Names{});
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_configure(const State&) override {
    const auto node = get_node();
    const std::lock_guard<std::mutex> lock(outside_loop_);
    try {
      open_gate();
    } catch (const std::exception& error) {
      RCLCPP_ERROR(node->get_logger(), "%s", error.what());
      loop_.reset();
      return CallbackReturn::FAILURE;
    }
    reference_interfaces_.assign(2 * commands_.size(), kUnknown);
    diagnostics_ = node->create_publisher<DiagnosticArray>("/diagnostics", 10);
    timer_ = node->create_wall_timer(std::chrono::milliseconds(500), [this] { report(); });
    acknowledge_ = node->create_service<Trigger>(
        "~/acknowledge", [this](Trigger::Request::SharedPtr, Trigger::Response::SharedPtr response) {
          const std::lock_guard<std::mutex> held(outside_loop_);
          if (loop_) loop_->acknowledge();
          response->success = loop_ != nullptr;
        });
    return CallbackReturn::SUCCESS;
  }

  InterfaceConfiguration command_interface_configuration() const override {
    return {controller_interface::interface_configuration_type::INDIVIDUAL, commands_};
  }

  InterfaceConfiguration state_interface_configuration() const override {
    return {controller_interface::interface_configuration_type::INDIVIDUAL, readings_};
  }

  CallbackReturn on_activate(const State&) override {
    std::fill(reference_interfaces_.begin(), reference_interfaces_.end(), kUnknown);
    loop_->restart();
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_cleanup(const State&) override { return close_gate(); }
  CallbackReturn on_shutdown(const State&) override { return close_gate(); }

 protected:
  std::vector<hardware_interface::CommandInterface> on_export_reference_interfaces() override {
    std::vector<hardware_interface::CommandInterface> interfaces;
    for (const char* role : {"/model_based", "/conservative"}) {
      for (const auto& command : commands_) {
        interfaces.emplace_back(get_node()->get_name(), command + role, &reference_interfaces_[interfaces.size()]);
      }
    }
    return interfaces;
  }

  // With no controller before it, there is nothing to blend, and the hardware keeps its last command.
  return_type update_reference_from_subscribers(const rclcpp::Time&, const rclcpp::Duration&) override {
    std::fill(reference_interfaces_.begin(), reference_interfaces_.end(), kUnknown);
    return return_type::OK;
  }

  return_type update_and_write_commands(const rclcpp::Time&, const rclcpp::Duration& period) override {
    auto reading = state_interfaces_.begin();
    for (double& value : loop_->sensors) value = (reading++)->get_optional().value_or(kUnknown);
    for (double& value : loop_->context) value = (reading++)->get_optional().value_or(kUnknown);
    const double* model_based = reference_interfaces_.data();
    loop_->cycle(period.seconds(), model_based, model_based + commands_.size());
    for (std::size_t i = 0; i < commands_.size(); ++i) {
      double& command = loop_->command[i];
      if (std::isfinite(command) && !command_interfaces_[i].set_value(command)) command = kUnknown;
    }
    return return_type::OK;
  }

 private:
  void open_gate() {
    const auto node = get_node();
    loop_ = std::make_unique<GatedLoop>(node->get_parameter("bundle").as_string());
    commands_ = interfaces_for("commands", SOFTGATE_COMMANDS);
    readings_ = interfaces_for("sensors", SOFTGATE_SENSORS);
    for (const auto& name : interfaces_for("context", SOFTGATE_CONTEXT)) readings_.push_back(name);
    if (const double rate_hz = softgate_rate_hz(loop_->gate()); std::abs(get_update_rate() / rate_hz - 1) > 0.005) {
      throw std::runtime_error("update_rate is " + std::to_string(get_update_rate()) + ". Set it to the gate's " +
                               std::to_string(rate_hz) + " Hz.");
    }
    state_file_ = node->get_parameter("state_file").as_string();
    saved_alarm_.reset();
    if (!state_file_.empty() && std::filesystem::exists(state_file_) && !loop_->restore(state_file_)) {
      RCLCPP_ERROR(node->get_logger(), "%s cannot be read and may have held an alarm, so one is raised.",
                   state_file_.c_str());
    }
  }

  Names interfaces_for(const std::string& parameter, int channels) {
    const Names names = get_node()->get_parameter(parameter).as_string_array();
    const int count = softgate_count(loop_->gate(), channels);
    if (static_cast<int>(names.size()) == count) return names;
    std::string message = "The parameter " + parameter + " must name " + std::to_string(count) + " interfaces:";
    for (int i = 0; i < count; ++i) message += std::string(" ") + softgate_name(loop_->gate(), channels, i);
    throw std::runtime_error(message);
  }

  CallbackReturn close_gate() {
    const std::lock_guard<std::mutex> lock(outside_loop_);
    if (loop_) keep(loop_->save());
    timer_.reset();
    loop_.reset();
    return CallbackReturn::SUCCESS;
  }

  bool keep(const std::string& state) {
    if (state_file_.empty() || replace_file(state_file_, state)) return true;
    RCLCPP_ERROR(get_node()->get_logger(), "A restart would forget the alarm: %s cannot be written.",
                 state_file_.c_str());
    return false;
  }

  void report() {
    const std::lock_guard<std::mutex> lock(outside_loop_);
    Report found;
    std::string state;
    if (!loop_ || !loop_->collect(found, state)) return;
    if (saved_alarm_ != found.alarm && keep(state)) saved_alarm_ = found.alarm;

    DiagnosticArray array;
    array.header.stamp = get_node()->now();
    DiagnosticStatus& status = array.status.emplace_back();
    const bool doubtful = found.mode != SOFTGATE_TRUST || found.notice != SOFTGATE_NOTICE_NONE;
    status.level = found.alarm ? DiagnosticStatus::ERROR : doubtful ? DiagnosticStatus::WARN : DiagnosticStatus::OK;
    status.name = get_node()->get_name();
    status.hardware_id = softgate_digest(loop_->gate());
    status.message = found.alarm ? "maintenance alarm" : softgate_mode_name(found.mode);
    const auto add = [&status](const char* key, const std::string& value) {
      if (value.empty()) return;
      status.values.emplace_back().key = key;
      status.values.back().value = value;
    };
    add("mode", softgate_mode_name(found.mode));
    add("reason", softgate_reason_name(found.reason));
    add("weight", std::to_string(found.weight));
    add("alarm", found.alarm ? "True" : "False");
    add("kind", found.kind.data());
    add("part", found.part.data());
    add("notice", softgate_notice_name(found.notice));
    diagnostics_->publish(array);
  }

  std::unique_ptr<GatedLoop> loop_;
  Names readings_, commands_;
  std::string state_file_;
  std::optional<bool> saved_alarm_;
  std::mutex outside_loop_;  // between the timer, the service and configuring; the real-time thread never takes it
  rclcpp::Publisher<DiagnosticArray>::SharedPtr diagnostics_;
  rclcpp::Service<Trigger>::SharedPtr acknowledge_;
  rclcpp::TimerBase::SharedPtr timer_;
};

}  // namespace softgate_controller

PLUGINLIB_EXPORT_CLASS(softgate_controller::GatedController, controller_interface::ChainableControllerInterface)
