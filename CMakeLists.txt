# Builds the code that needs no server, and its tests. The Makefile builds the extension.
cmake_minimum_required(VERSION 3.20)
project(lu_population CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(GTest CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/core/*.cpp src/plan/*.cpp src/infer/*.cpp test/unit/*.cpp)
add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE src)
target_compile_definitions(unit_tests PRIVATE _GLIBCXX_ASSERTIONS)
target_compile_options(unit_tests PRIVATE -Wall -Wextra -Werror)
target_link_libraries(unit_tests PRIVATE GTest::gmock_main OpenSSL::Crypto)

enable_testing()
include(GoogleTest)
gtest_discover_tests(unit_tests)
