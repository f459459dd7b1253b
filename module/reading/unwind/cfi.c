/* Interprets DWARF call frame information in loaded memory. Signal-safe. */
#include "reading/unwind/cfi.h"

#include <dwarf.h>

enum { ENTRY_SIZE_MAX = 1 << 18, REMEMBERED_MAX = 4 };

/** Reads past the end give zero and set `failed`. */
struct cursor {
	enum peek_mode mode;
	uintptr_t at, end;
	bool failed;
};

/** What an entry shares with the others of its object. */
struct common {
	uint64_t code_factor;
	int64_t data_factor;
	uint8_t pointer_encoding;
	bool has_augmentation, is_signal_frame;
	struct cursor program;
};

struct machine {
	const struct common *common;
	/** The rule is wanted for `pc`, and known for `location`. */
	uintptr_t pc, location;
	struct cfi_rule rule, initial, remembered[REMEMBERED_MAX];
	int remembered_count;
};

static bool
cursor_skip(struct cursor *cursor, uint64_t size)
{
	if (size > cursor->end - cursor->at)
		cursor->failed = true;
	cursor->at = cursor->failed ? cursor->end : cursor->at + size;
	return !cursor->failed;
}

static uint64_t
cursor_unsigned(struct cursor *cursor, size_t size)
{
	uintptr_t at = cursor->at;
	if (!cursor_skip(cursor, size))
		return 0;
	switch (size) {
	case 1:
		return peek8(cursor->mode, at);
	case 2:
		return peek16(cursor->mode, at);
	case 4:
		return peek32(cursor->mode, at);
	default:
		return peek64(cursor->mode, at);
	}
}

static uint8_t
cursor_byte(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 1);
}

static uint64_t
cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 63; shift += 7) {
		uint8_t byte = cursor_byte(cursor);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if ((byte & 0x80) != 0)
			continue;
		if (is_signed && (byte & 0x40) != 0)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor->failed = true;
	return 0;
}

/** Splits off a block that starts with its size. */
static struct cursor
cursor_block(struct cursor *cursor)
{
	uint64_t size = cursor_leb128(cursor, false);
	struct cursor block = *cursor;
	cursor_skip(cursor, size);
	block.end = cursor->at;
	return block;
}

static uintptr_t
cursor_pointer(struct cursor *cursor, uint8_t encoding)
{
	uintptr_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? cursor->at : 0;
	switch (encoding & 0x0f) {
	case DW_EH_PE_udata4:
		return base + cursor_unsigned(cursor, 4);
	case DW_EH_PE_sdata4:
		return base + (int32_t)cursor_unsigned(cursor, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + cursor_unsigned(cursor, 8);
	default:
		cursor->failed = true;
		return 0;
	}
}

static struct cursor
entry_open(enum peek_mode mode, uintptr_t address)
{
	uint32_t size = peek32(mode, address);
	bool failed = size == 0 || size > ENTRY_SIZE_MAX;
	return (struct cursor){mode, address + 4,
			       address + 4 + (failed ? 0 : size), failed};
}

/** The entry of the last function that starts at or below `pc`, or 0. */
static uintptr_t
index_search(enum peek_mode mode, uintptr_t index, uintptr_t pc)
{
	/* Version 1 with the encodings that every linker writes. */
	const uint32_t header = 1 | (DW_EH_PE_pcrel | DW_EH_PE_sdata4) << 8 |
				DW_EH_PE_udata4 << 16 |
				(DW_EH_PE_datarel | DW_EH_PE_sdata4) << 24;
	if (peek32(mode, index) != header)
		return 0;
	uintptr_t pairs = index + 12, found = 0;
	for (size_t low = 0, high = peek32(mode, index + 8); low < high;) {
		size_t middle = low + (high - low) / 2;
		uint64_t pair = peek64(mode, pairs + middle * sizeof(pair));
		if (index + (int32_t)pair <= pc) {
			found = index + (int32_t)(pair >> 32);
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found;
}

static bool
common_read(enum peek_mode mode, uintptr_t address, struct common *common)
{
	struct cursor entry = entry_open(mode, address);
	if (cursor_unsigned(&entry, 4) != 0)
		return false;
	cursor_byte(&entry); /* version */
	struct cursor letters = entry;
	while (cursor_byte(&entry) != 0)
		continue;
	*common = (struct common){0};
	common->code_factor = cursor_leb128(&entry, false);
	common->data_factor = (int64_t)cursor_leb128(&entry, true);
	cursor_leb128(&entry, false); /* the return address's register */
	common->has_augmentation = cursor_byte(&letters) == 'z';
	if (common->has_augmentation) {
		struct cursor data = cursor_block(&entry);
		for (uint8_t letter; (letter = cursor_byte(&letters)) != 0;) {
			if (letter == 'R')
				common->pointer_encoding = cursor_byte(&data);
			else if (letter == 'P')
				cursor_pointer(&data, cursor_byte(&data));
			else if (letter == 'L')
				cursor_byte(&data);
			else if (letter == 'S')
				common->is_signal_frame = true;
		}
	}
	common->program = entry;
	return !entry.failed;
}

/** NULL for a register that unwinding does not need. */
static struct cfi_saved *
rule_saved(struct cfi_rule *rule, uint64_t number)
{
	for (int i = 0; i < KEPT_REGISTER_COUNT; i++) {
		if (number == kept_registers[i])
			return &rule->kept[i];
	}
	return number == REGISTER_RETURN ? &rule->pc : NULL;
}

static void
machine_save(struct machine *machine, uint64_t number, enum cfi_place place,
	     uint64_t operand)
{
	struct cfi_saved *saved = rule_saved(&machine->rule, number);
	if (saved == NULL)
		return;
	saved->operand = (int16_t)operand;
	saved->place = (uint64_t)saved->operand == operand ? place : CFI_LOST;
}

static void
machine_restore(struct machine *machine, uint64_t number)
{
	struct cfi_saved *saved = rule_saved(&machine->rule, number);
	if (saved != NULL)
		*saved = *rule_saved(&machine->initial, number);
}

static uint64_t
machine_factored(const struct machine *machine, struct cursor *program,
		 bool is_signed)
{
	return cursor_leb128(program, is_signed) * machine->common->data_factor;
}

static void
rule_set_base(struct cfi_rule *rule, uint64_t number)
{
	rule->kind = number < REGISTER_PC ? CFI_OFFSET : CFI_NO_RULE;
	rule->base = number;
}

/** Reads a small constant, and skips the operation that uses it. */
static uint8_t
cursor_operand(struct cursor *expression)
{
	return (uint8_t)(cursor_unsigned(expression, 2) - DW_OP_lit0) % 32;
}

/** Knows the two expressions that compilers and linkers write. */
static void
rule_set_expression(struct cfi_rule *rule, struct cursor expression,
		    uintptr_t pc)
{
	rule_set_base(rule, cursor_byte(&expression) - (uint64_t)DW_OP_breg0);
	rule->offset = (int32_t)cursor_leb128(&expression, true);
	rule->addend = 0;
	uint8_t operation = cursor_byte(&expression);
	if (rule->kind == CFI_NO_RULE)
		return;
	if (operation == DW_OP_breg0 + REGISTER_PC) {
		/* In a PLT it adds ((pc & mask) >= limit) << shift. */
		cursor_byte(&expression);
		uint8_t mask = cursor_operand(&expression);
		uint32_t has_pushed =
			(pc & mask) >= cursor_operand(&expression);
		rule->offset =
			(int32_t)(rule->offset +
				  (has_pushed << cursor_operand(&expression)));
		return;
	}
	if (expression.at < expression.end &&
	    cursor_byte(&expression) == DW_OP_plus_uconst)
		rule->addend = cursor_leb128(&expression, false);
	bool is_known =
		operation == DW_OP_deref && expression.at == expression.end;
	rule->kind = is_known ? CFI_INDIRECT : CFI_NO_RULE;
}

/** The instructions that say where a register is. */
static bool
machine_step_register(struct machine *machine, struct cursor *program,
		      uint8_t operation)
{
	uint64_t number = cursor_leb128(program, false);
	struct cursor expression;
	switch (operation) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		machine_save(
			machine, number, CFI_AT_FRAME_ADDRESS,
			machine_factored(machine, program,
					 operation != DW_CFA_offset_extended));
		return true;
	case DW_CFA_restore_extended:
		machine_restore(machine, number);
		return true;
	case DW_CFA_undefined:
		machine_save(machine, number, CFI_LOST, 0);
		return true;
	case DW_CFA_same_value:
		machine_save(machine, number, CFI_UNCHANGED, 0);
		return true;
	case DW_CFA_register:
		machine_save(machine, number, CFI_IN_REGISTER,
			     cursor_leb128(program, false));
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		expression = cursor_block(program);
		bool is_at_fp =
			operation == DW_CFA_expression &&
			cursor_byte(&expression) == DW_OP_breg0 + REGISTER_FP;
		machine_save(machine, number, is_at_fp ? CFI_AT_FP : CFI_LOST,
			     cursor_leb128(&expression, true));
		return number != REGISTER_RETURN || is_at_fp;
	default:
		return false;
	}
}

static bool
machine_step(struct machine *machine, struct cursor *program)
{
	struct cfi_rule *rule = &machine->rule;
	uint64_t code_factor = machine->common->code_factor;
	uint8_t operation = cursor_byte(program), packed = operation & 0x3f;
	switch (operation > packed ? operation - packed : operation) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_advance_loc:
		machine->location += packed * code_factor;
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		machine->location +=
			cursor_unsigned(program, 1 << (operation -
						       DW_CFA_advance_loc1)) *
			code_factor;
		return true;
	case DW_CFA_offset:
		machine_save(machine, packed, CFI_AT_FRAME_ADDRESS,
			     machine_factored(machine, program, false));
		return true;
	case DW_CFA_restore:
		machine_restore(machine, packed);
		return true;
	case DW_CFA_remember_state:
		if (machine->remembered_count == REMEMBERED_MAX)
			return false;
		machine->remembered[machine->remembered_count++] = *rule;
		return true;
	case DW_CFA_restore_state:
		if (machine->remembered_count == 0)
			return false;
		*rule = machine->remembered[--machine->remembered_count];
		return true;
	case DW_CFA_def_cfa:
		rule_set_base(rule, cursor_leb128(program, false));
		/* fall through */
	case DW_CFA_def_cfa_offset:
		rule->offset = (int32_t)cursor_leb128(program, false);
		return true;
	case DW_CFA_def_cfa_sf:
		rule_set_base(rule, cursor_leb128(program, false));
		/* fall through */
	case DW_CFA_def_cfa_offset_sf:
		rule->offset =
			(int32_t)machine_factored(machine, program, true);
		return true;
	case DW_CFA_def_cfa_register:
		rule_set_base(rule, cursor_leb128(program, false));
		return true;
	case DW_CFA_def_cfa_expression:
		rule_set_expression(rule, cursor_block(program), machine->pc);
		return true;
	case DW_CFA_GNU_args_size:
		cursor_leb128(program, false);
		return true;
	default:
		return ARCH_SKIPS_CFI(operation) ||
		       machine_step_register(machine, program, operation);
	}
}

static bool
machine_run(struct machine *machine, struct cursor program)
{
	while (program.at < program.end && machine->location <= machine->pc) {
		if (!machine_step(machine, &program))
			return false;
	}
	return !program.failed;
}

void
cfi_find(enum peek_mode mode, uintptr_t frame_index, uintptr_t pc,
	 struct cfi_rule *rule, struct cfi_function *function)
{
	*rule = (struct cfi_rule){0};
	*function = (struct cfi_function){0};
	struct cursor entry =
		entry_open(mode, index_search(mode, frame_index, pc));
	uintptr_t common_address = entry.at;
	common_address -= cursor_unsigned(&entry, 4);
	struct common common;
	if (entry.failed || !common_read(mode, common_address, &common))
		return;
	uintptr_t start = cursor_pointer(&entry, common.pointer_encoding);
	uintptr_t size = cursor_pointer(&entry, common.pointer_encoding & 0x0f);
	if (entry.failed || pc - start >= size)
		return;
	*function = (struct cfi_function){start, start + size};
	if (common.is_signal_frame) {
		rule->kind = CFI_SIGNAL;
		return;
	}
	if (common.has_augmentation)
		cursor_block(&entry);
	struct machine machine = {&common, pc, .location = start};
	if (!machine_run(&machine, common.program))
		return;
	machine.initial = machine.rule;
	if (!machine_run(&machine, entry))
		return;
	*rule = machine.rule;
	if (rule->pc.place == CFI_LOST)
		rule->kind = CFI_OUTERMOST;
}
