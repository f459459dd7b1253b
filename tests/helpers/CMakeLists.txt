# The static library has the symbols that the packaged programs lack.
find_library(LUAJIT_ARCHIVE libluajit-5.1.a)
if(LUAJIT_ARCHIVE AND architecture STREQUAL "x86_64")
  add_executable(helper_names_test helper_names_test.c)
  target_link_libraries(helper_names_test PRIVATE ljprof ${LUAJIT_ARCHIVE} PkgConfig::CMOCKA)
  set_target_properties(helper_names_test PROPERTIES ENABLE_EXPORTS ON)
  ljprof_test(helpers.names "" $<TARGET_FILE:helper_names_test>)
endif()
