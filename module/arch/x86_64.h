/* The load that may fault, for peek.h. Signal-safe. */
#pragma once

/*
 * Lists the instruction and its successor in a section. After a fault,
 * peek_recover() goes on at the successor, with the registers as they were.
 */
#define PEEK_RECOVERABLE(instruction)                                          \
	"1: " instruction "\n"                                                 \
	"2: .pushsection peek_sites, \"a\"\n"                                  \
	"   .balign 4\n"                                                       \
	"   .long 1b - ., 2b - .\n"                                            \
	"   .popsection"

#define PEEK_LOAD(instruction, address, value)                                 \
	__asm__ volatile(PEEK_RECOVERABLE(instruction)                         \
			 : "+r"(value)                                         \
			 : "r"(address))
