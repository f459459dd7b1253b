# The native parts of ./dev bench. None of it is a test.
foreach(name IN ITEMS handler_timer metronome)
  add_library(${name} MODULE ${name}.c)
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endforeach()
pkg_check_modules(BENCH_LUAJIT REQUIRED IMPORTED_TARGET luajit)
add_executable(bench_export export.c)
target_link_libraries(bench_export PRIVATE ljprof PkgConfig::BENCH_LUAJIT)
set_target_properties(bench_export PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_custom_target(benchmarks DEPENDS core steer allocator leaky handler_timer metronome bench_export)
# As the floor for the heap, its wrapper has to be a plain jump.
target_compile_options(allocator PRIVATE -foptimize-sibling-calls)
