# chaos.mjs runs outside CTest: ./dev chaos
add_executable(hold hold.c)
set_target_properties(hold PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
