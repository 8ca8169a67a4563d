# After ../install.sh PREFIX:  cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(aql_example C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(AQL REQUIRED IMPORTED_TARGET aql)

add_executable(example main.c)
target_compile_features(example PRIVATE c_std_99)
target_link_libraries(example PRIVATE PkgConfig::AQL)
