# find_package(softgate CONFIG) gives the target softgate::softgate, and the path of gate.bin in softgate_GATE.
set(softgate_GATE "${CMAKE_CURRENT_LIST_DIR}/gate.bin")

if(NOT TARGET softgate::softgate)
  add_library(softgate::softgate STATIC IMPORTED)
  set_target_properties(softgate::softgate PROPERTIES
    IMPORTED_LOCATION "${CMAKE_CURRENT_LIST_DIR}/libsoftgate.a"
    INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}"
    INTERFACE_LINK_LIBRARIES m)
endif()
