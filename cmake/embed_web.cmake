# Puts the files of web/ inside the module, as the table of module/delivery/server/assets.h and as the one
# page of module/analysis/format/format.h.
# Included, it adds a rule to the target `ljprof`; that rule runs this same file as a script.

if(NOT CMAKE_SCRIPT_MODE_FILE)
  file(GLOB web_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/../web/*.html
       ${CMAKE_CURRENT_LIST_DIR}/../web/*.css ${CMAKE_CURRENT_LIST_DIR}/../web/*.js
       ${CMAKE_CURRENT_LIST_DIR}/../web/*.svg)
  set(web_source ${CMAKE_CURRENT_BINARY_DIR}/web_assets.c)
  add_custom_command(
    OUTPUT ${web_source}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${web_files}" -DOUTPUT=${web_source}
            -P ${CMAKE_CURRENT_LIST_FILE}
    DEPENDS ${web_files} ${CMAKE_CURRENT_LIST_FILE} ${CMAKE_CURRENT_LIST_DIR}/saved_page.cmake
    COMMENT "Embedding web/"
    VERBATIM)
  target_sources(ljprof PRIVATE ${web_source})
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/saved_page.cmake)

function(c_bytes result hex)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  set(${result} "${bytes}" PARENT_SCOPE)
endfunction()

set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")

set(source "/* Generated from web/ by cmake/embed_web.cmake. */\n")
string(APPEND source "#include \"analysis/format/format.h\"\n#include \"delivery/server/assets.h\"\n\n")
set(rows "")
foreach(file IN LISTS FILES)
  get_filename_component(name ${file} NAME)
  get_filename_component(extension ${file} LAST_EXT)
  string(MAKE_C_IDENTIFIER "web_${name}" array)
  string(REGEX REPLACE "^index\\.html$" "" path ${name})
  file(READ ${file} hex HEX)
  c_bytes(bytes "${hex}")
  string(APPEND source "static const unsigned char ${array}[] = {${bytes}};\n")
  string(APPEND rows "\t{\"/${path}\", \"${type${extension}}\", ${array}, sizeof(${array})},\n")
endforeach()

saved_page(page ${CMAKE_CURRENT_LIST_DIR}/../web)
string(HEX "${page}" hex)
c_bytes(bytes "${hex}")
string(APPEND source "const unsigned char html_page_head[] = {${bytes}0};\n")
file(WRITE ${OUTPUT} "${source}\nconst struct asset assets[] = {\n${rows}\t{0},\n};\n")
