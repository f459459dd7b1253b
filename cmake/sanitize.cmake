# Builds everything with the sanitizers named in LJPROF_SANITIZE, as ./dev sanitize and ./dev fuzz do.
set(LJPROF_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(LJPROF_SANITIZE)
  add_compile_options(-O1 -g -fsanitize=${LJPROF_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${LJPROF_SANITIZE})
endif()
