cmake_minimum_required(VERSION 3.16)
project(softgate_example C)

find_package(softgate CONFIG REQUIRED HINTS "${CMAKE_CURRENT_LIST_DIR}/..")

add_executable(example main.c)
target_link_libraries(example PRIVATE softgate::softgate)
