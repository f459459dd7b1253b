/*
 * What a host asks of the stepper that traces it. It executes int3 with the
 * order in rdi and its operands in rsi, rdx and rcx.
 */
#pragma once

enum order {
	/** Stop stepping. The answer, in rax, is the count of signals sent. */
	ORDER_END,
	/** SIGPROF at every instruction. */
	ORDER_EVERYWHERE,
	/*
	 * The others send one signal, rcx instructions after a place is
	 * reached.
	 */
	/** rip is at rsi or up to rdx bytes above. */
	ORDER_AT_CODE,
	/** The 32-bit word at rsi has the value rdx. */
	ORDER_AT_VALUE,
	/**
	 * The interpreter enters the function at rsi, and has not yet left it.
	 */
	ORDER_IN_FUNCTION,
};
