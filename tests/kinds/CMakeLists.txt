# So that the linters know how it is built. The test builds it, with its row in the table.
add_library(toy OBJECT toy/toy.c)
target_link_libraries(toy PRIVATE ljprof)
target_compile_definitions(toy PRIVATE SOURCE_OF_TOY=0)

ljprof_test(kinds.toy ${LUAJIT} ${NODE} --test ${CMAKE_CURRENT_SOURCE_DIR}/toy.test.mjs)
