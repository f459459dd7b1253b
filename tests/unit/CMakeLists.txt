# What some of the unit tests need beyond the module.
target_link_options(guest_test PRIVATE LINKER:--wrap=sigaction)

target_sources(out_of_memory_test PRIVATE $<TARGET_OBJECTS:bindings>)
foreach(function IN ITEMS malloc calloc realloc reallocarray strdup free mmap descriptor_open)
  target_link_options(out_of_memory_test PRIVATE LINKER:--wrap=${function})
endforeach()
