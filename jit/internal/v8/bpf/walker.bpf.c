// Tells which JavaScript function each frame of the sampled thread runs. The daemon unwinds the stack itself, and looks
// up what is written here by frame pointer, so a frame that is missed or is not a real one does no harm.
#include "walker.h"

#define TAG 0x3876ull // "v8"

// layout.go writes this: instance types, and the offsets of fields.
struct config {
	u16 first_function_type, last_function_type, shared_type, scope_type, script_type, debug_info_type, bytecode_type;
	u16 function_shared, shared_scope, shared_script, shared_literal;
	u16 scope_flags, function_scope, scope_locals, scope_range; // the last is 0 where the range follows the names
	u16 script_url;
};

// What is the same in all versions. layout.go has these too.
enum { MAP_TYPE = 12, DEBUG_INFO_SCRIPT = 24, SCOPE_LOCAL_COUNT = 24, MAX_INLINED_LOCALS = 75 };
enum { SCRIPT_SOURCE = 8, SCRIPT_NAME = 16, SCRIPT_FIRST_LINE = 24, SCRIPT_ID = 64, STRING_LENGTH = 12 };
enum { FIRST_NON_STRING_TYPE = 128, REPRESENTATION = 7, ONE_BYTE = 8, UNCACHED = 16 };
enum { SEQUENTIAL, CONS, EXTERNAL, SLICED, THIN = 5 };

// walk.go reads these.
enum {
	ENTRY_FRAME = ENTRY_OWN,
	ENTRY_INSTRUCTIONS,
	ENTRY_FUNCTION, // begins a description: pieces of the name, ENTRY_FILE and pieces of that follow
	ENTRY_FILE,
	ENTRY_LATIN_1,
	ENTRY_UTF_16,
	ENTRY_DESCRIBED,
	ENTRY_THREAD, // comes first
};

enum role { OPTIMIZED, HAS_BYTECODE, BUILTIN, CORRUPT };

struct frame {
	u64 fp; // 0 for the function in RDI or x1, which is the callee's until it has a frame
	u64 role, id, shared;
	u32 script_id, literal;
};

enum { MAX_FIELD = SCRIPT_ID };
enum { MAX_PIECES = 32, MAX_PENDING = 16, MAX_CHARACTERS = 2048 };
enum { SCAN_WORDS = 32, MAX_SCANS = 48, MAX_SCAN_STEP = 8192, MAX_FRAME_BYTES = 1 << 20 };

struct instructions {
	u64 pc, bytes[2];
};

// The words around a frame pointer.
struct slots {
	u64 bytecode, argument_count, function, context, fp, pc;
};

struct state {
	u64 fp, pc, sp; // of the frame in hand
	u64 scans;      // that are left
	u64 thread, function, moved;
	u64 script, script_id; // the last that a function had, which its caller often shares
	u64 fields[MAX_FIELD / 8 + 1]; // the start of the object in hand
	struct frame frame; // of function, which a recursion shares
	struct { u64 map, type; } maps[8];
	u64 pending[MAX_PENDING], pending_count, characters, unreadable; // of the string in hand
	u64 words[SCAN_WORDS + 1], words_at; // a piece of the stack, and its address if it holds frames
	// The last that were asked about, which a recursion shares.
	u64 bytecode, is_bytecode;
	struct instructions instructions;
};

INLINE bool is_object(u64 word) { return (word & 7) == 1 && is_pointer(word); }
INLINE u64 field(u64 object, u64 offset) { return user_u64(object - 1 + offset); }
INLINE u32 smi_field(u64 object, u64 offset) { return user_u32(object - 1 + offset + 4); }

#define NO_TYPE 0xffff

INLINE u64 type_of_map(struct state *s, u64 map)
{
	u64 slot = map * 0x9e3779b97f4a7c15ull >> 61;
	OPAQUE(slot);
	slot &= 7;
	if (s->maps[slot].map != map) {
		s->maps[slot].map = map;
		s->maps[slot].type = user_u16(map - 1 + MAP_TYPE);
	}
	return s->maps[slot].type;
}

// read_type leaves the object's address in s->moved: that of its copy, if the collector is just moving it.
GLOBAL u64 read_type(u64 object)
{
	struct capture *capture = this_capture();
	if (!capture)
		return NO_TYPE;
	struct state *s = STATE(capture, struct state);
	s->moved = object;
	if (!is_object(object))
		return NO_TYPE;
	u64 map = field(object, 0);
	if (is_object(map + 1)) {
		s->moved = map + 1;
		map = field(s->moved, 0);
	}
	return is_object(map) ? type_of_map(s, map) : NO_TYPE;
}

// type_of also moves *object to its copy.
INLINE u64 type_of(struct state *s, u64 *object)
{
	u64 type = read_type(*object);
	*object = s->moved;
	return type;
}

// read_object is type_of, and fills s->fields up to the word that has the last offset. As a rule that takes one read.
INLINE u64 read_object(struct state *s, u64 *object, u64 last)
{
	u64 bytes = AT_MOST(last & -8, MAX_FIELD) + 8;
	if (is_object(*object) && !bpf_probe_read_user(s->fields, bytes, *object - 1) && is_object(s->fields[0]))
		return type_of_map(s, s->fields[0]);
	u64 type = type_of(s, object); // it is being moved, or is a smaller one at the end of a page
	if (type != NO_TYPE)
		bpf_probe_read_user(s->fields, AT_MOST(bytes, sizeof s->fields), *object - 1);
	return type;
}

// held_field returns the word of s->fields that has an offset, with that byte at its low end.
INLINE u64 held_field(struct state *s, u64 offset) { return s->fields[AT_MOST(offset / 8, MAX_FIELD / 8)] >> offset % 8 * 8; }

INLINE void push_string(struct state *s, u64 string)
{
	u64 count = s->pending_count;
	OPAQUE(count);
	if (count < MAX_PENDING) {
		s->pending[count] = string;
		s->pending_count = count + 1;
	} else {
		s->unreadable = true;
	}
}

static long step_string(u32 index, struct walk *w)
{
	struct state *s = STATE(w->capture, struct state);
	if (!s->pending_count || s->unreadable)
		return LOOP_END;
	u64 string = s->pending[--s->pending_count % MAX_PENDING], type = type_of(s, &string), skipped = 0;
	u64 length = user_u32(string - 1 + STRING_LENGTH);
	if ((type & REPRESENTATION) == SLICED) {
		skipped = smi_field(string, 24);
		string = field(string, 16);
		type = type_of(s, &string);
	}
	u64 characters = string - 1 + 16, form = type & (-FIRST_NON_STRING_TYPE | UNCACHED | REPRESENTATION);
	if (form == CONS)
		push_string(s, field(string, 24));
	if ((form == CONS || form == THIN) && !skipped) {
		push_string(s, field(string, 16));
		return LOOP_ON;
	}
	if (form == EXTERNAL)
		characters = field(string, 24);
	u64 width = type & ONE_BYTE ? 1 : 2;
	s->characters += length;
	if ((form != EXTERNAL && form != SEQUENTIAL) || s->characters > MAX_CHARACTERS ||
	    !emit_user(w, width == 1 ? ENTRY_LATIN_1 : ENTRY_UTF_16, characters + skipped * width, length * width))
		s->unreadable = true;
	return LOOP_ON;
}

// emit_either writes the first of two fields that holds a string that is not empty, if one does.
INLINE bool emit_either(struct walk *w, struct state *s, u64 first, u64 second)
{
	u64 string = user_u64(first), type = type_of(s, &string);
	if (type == NO_TYPE && is_object(string))
		return false;
	if (type >= FIRST_NON_STRING_TYPE || !user_u32(string - 1 + STRING_LENGTH)) {
		string = user_u64(second);
		type = type_of(s, &string);
		if (type >= FIRST_NON_STRING_TYPE)
			return type != NO_TYPE || !is_object(string);
	}
	s->pending[0] = string;
	s->pending_count = 1;
	s->characters = s->unreadable = 0;
	bpf_loop(MAX_PIECES, step_string, w, 0);
	return !s->pending_count && !s->unreadable;
}

// describe is for a function that may be freed before the daemon can read it.
static long describe(u32 index, struct walk *w)
{
	const struct config *config = CONFIG(w->capture, struct config);
	struct state *s = STATE(w->capture, struct state);
	u64 scope = field(s->frame.shared, config->shared_scope), source = field(s->script, SCRIPT_SOURCE), names = 0;
	if (type_of(s, &scope) != config->scope_type) {
		s->frame.role = CORRUPT;
		return LOOP_END;
	}
	struct { u64 id, script; u32 script_id, literal, start, first_line, source_length, flags; } head = {
		s->frame.id, s->script, s->frame.script_id, s->frame.literal, 0, smi_field(s->script, SCRIPT_FIRST_LINE)};
	head.flags = user_u32(s->frame.shared - 1 + config->shared_literal - 4);
	if (type_of(s, &source) < FIRST_NON_STRING_TYPE)
		head.source_length = user_u32(source - 1 + STRING_LENGTH);
	if ((user_u32(scope - 1 + config->scope_flags) & 15) == config->function_scope) {
		u64 locals = smi_field(scope, SCOPE_LOCAL_COUNT);
		names = config->scope_locals + 8 * (locals + (locals < MAX_INLINED_LOCALS ? locals : 1));
		head.start = smi_field(scope, config->scope_range ?: names + 24);
	}
	if (EMIT(w, ENTRY_FUNCTION, head) && (!names || emit_either(w, s, scope - 1 + names, scope - 1 + names + 16)) &&
	    EMIT(w, ENTRY_FILE, head.id) && emit_either(w, s, s->script - 1 + SCRIPT_NAME, s->script - 1 + config->script_url))
		EMIT(w, ENTRY_DESCRIBED, head.id);
	return LOOP_END;
}

enum identity { NO_FUNCTION, FUNCTION, UNDESCRIBED_FUNCTION };

// read_function fills s->frame, if the word is a function at all. No two scripts of an isolate ever have
// one id. The script's address tells the isolates of one time apart, and the thread tells a worker from the one whose
// memory it has got.
GLOBAL int read_function(u64 function)
{
	struct capture *capture = this_capture();
	if (!capture)
		return NO_FUNCTION;
	const struct config *config = CONFIG(capture, struct config);
	struct state *s = STATE(capture, struct state);
	u64 moved = function, type = read_object(s, &moved, config->function_shared);
	if (type < config->first_function_type || type > config->last_function_type)
		return NO_FUNCTION;
	s->function = function;
	s->frame = (struct frame){.role = CORRUPT, .shared = held_field(s, config->function_shared)};
	if (read_object(s, &s->frame.shared, config->shared_literal) != config->shared_type)
		return FUNCTION;
	s->frame.literal = held_field(s, config->shared_literal);
	u64 script = held_field(s, config->shared_script);
	if (!script || script != s->script) {
		if ((type = read_object(s, &script, SCRIPT_ID)) == config->debug_info_type) {
			script = field(script, DEBUG_INFO_SCRIPT);
			type = read_object(s, &script, SCRIPT_ID);
		}
		if (type != config->script_type) {
			s->frame.role = type == NO_TYPE ? CORRUPT : BUILTIN;
			return FUNCTION;
		}
		s->script = script;
		s->script_id = held_field(s, SCRIPT_ID + 4);
	}
	s->frame.role = OPTIMIZED;
	s->frame.script_id = s->script_id;
	s->frame.id = mix(mix(mix(mix(TAG, s->thread), s->script), s->frame.script_id), s->frame.literal);
	return needs_description(capture, s->frame.id) ? UNDESCRIBED_FUNCTION : FUNCTION;
}

// identify reports whether the word is a function, which s->frame then tells.
INLINE bool identify(struct walk *w, struct state *s, u64 function)
{
	if (function && function == s->function)
		return true;
	enum identity identity = read_function(function);
	if (identity != UNDESCRIBED_FUNCTION)
		return identity == FUNCTION;
	bpf_loop(1, describe, w, 0); // so that the verifier checks it apart
	return true;
}

// emit_instructions copies those around a PC. By them the daemon knows that the code which it has read is what ran.
INLINE void emit_instructions(struct walk *w, struct state *s, u64 pc)
{
	if (!is_pointer(pc))
		return;
	if (pc != s->instructions.pc)
		s->instructions.pc = bpf_probe_read_user(s->instructions.bytes, sizeof s->instructions.bytes, pc - 8) ? 0 : pc;
	if (s->instructions.pc)
		EMIT(w, ENTRY_INSTRUCTIONS, s->instructions);
}

// read_slots reads ahead, since a read costs about the same whatever its size, and the callers' frames come next.
INLINE bool read_slots(struct state *s, struct slots *slots)
{
	enum { LAST_WORD = (sizeof s->words - sizeof *slots) / 8 };
	u64 at = s->fp - 32;
	if (!s->words_at || at - s->words_at > 8 * LAST_WORD)
		s->words_at = bpf_probe_read_user(s->words, sizeof s->words, at) ? 0 : at;
	if (!s->words_at) // the stack may end there
		return !bpf_probe_read_user(slots, sizeof *slots, at);
	*slots = *(struct slots *)&s->words[AT_MOST((at - s->words_at) / 8, LAST_WORD)];
	return true;
}

INLINE bool is_bytecode(const struct config *config, struct state *s, u64 word)
{
	if (word != s->bytecode) {
		s->bytecode = word;
		s->is_bytecode = type_of(s, &word) == config->bytecode_type;
	}
	return s->is_bytecode;
}

// scan looks for a saved frame pointer under a return address, where C code has used the register for something else.
static long scan(u32 index, struct walk *w)
{
	struct state *s = STATE(w->capture, struct state);
	u64 word = s->words[index % SCAN_WORDS], pc = code_address(w->capture, s->words[index % SCAN_WORDS + 1]);
	s->sp += 8;
	if (word - s->sp >= MAX_SCAN_STEP || word % 8 || !is_pointer(pc) || pc - s->sp + MAX_FRAME_BYTES < 2 * MAX_FRAME_BYTES ||
	    user_u64(word) - word - 16 >= MAX_FRAME_BYTES)
		return LOOP_ON;
	s->fp = word;
	return LOOP_END;
}

static long step_frame(u32 index, struct walk *w)
{
	const struct config *config = CONFIG(w->capture, struct config);
	struct state *s = STATE(w->capture, struct state);
	struct slots slots;
	if (s->fp - s->sp > MAX_FRAME_BYTES || s->fp % 8 || !read_slots(s, &slots)) {
		s->words_at = 0;
		if (!s->scans || bpf_probe_read_user(s->words, sizeof s->words, s->sp))
			return LOOP_END;
		s->scans--;
		s->fp = s->pc = 0;
		bpf_loop(SCAN_WORDS, scan, w, 0);
		return LOOP_ON;
	}
	if (s->fp - 16 >= s->sp && is_object(slots.context) && identify(w, s, slots.function)) {
		struct frame frame = s->frame;
		frame.fp = s->fp;
		if (frame.role == OPTIMIZED && s->fp - 32 >= s->sp && is_bytecode(config, s, slots.bytecode))
			frame.role = HAS_BYTECODE;
		if (!EMIT(w, ENTRY_FRAME, frame))
			return LOOP_END;
		emit_instructions(w, s, s->pc);
		s->scans = 0;
	}
	s->sp = s->fp + 16;
	s->fp = slots.fp;
	s->pc = code_address(w->capture, slots.pc) - 1;
	return LOOP_ON;
}

SECTION("perf_event") int proffs_v8(void *context)
{
	struct walk w = {context, this_capture()};
	if (!w.capture)
		return true;
	const struct capture *c = w.capture;
	struct state *s = STATE(w.capture, struct state);
	__builtin_memset(s->maps, 0, sizeof s->maps);
	s->function = s->script = s->words_at = s->bytecode = s->is_bytecode = s->instructions.pc = 0;
	s->fp = REGISTER(c, bp, x[29]);
	s->pc = REGISTER(c, ip, pc);
	s->sp = c->sp;
	s->scans = MAX_SCANS;
	s->thread = (u32)bpf_get_current_pid_tgid();
	begin_walk(&w, TAG);
	EMIT(&w, ENTRY_THREAD, s->thread);
	u64 callee = REGISTER(c, di, x[1]);
	if (is_object(callee) && identify(&w, s, callee))
		EMIT(&w, ENTRY_FRAME, s->frame);
	// The caller of a builtin that has no frame.
	emit_instructions(&w, s, (c->is_arm64 ? code_address(c, c->user.arm64.x[30]) : user_u64(c->sp)) - 1);
	each_frame(&w, step_frame);
	return end_walk(&w, false);
}
