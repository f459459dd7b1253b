# So that the linters know how it is built. ./dev musl links and runs it.
add_library(musl_smoke OBJECT smoke.c)
target_link_libraries(musl_smoke PRIVATE ljprof)
