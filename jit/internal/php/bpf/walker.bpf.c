// Copies the PHP frames of the sampled thread.
#include "walker.h"

#define TAG 0x706870ull // "php"

// What the daemon needs to place the frames: executor in executor.go. Each walk carries it, since a forked child may
// exit before it is probed.
struct executor {
	u64 words[14];
};

// layout.go writes this.
struct config {
	struct executor executor;
	u64 current_frame; // the address of EG(current_execute_data)
	u16 function_handler, function_opline_count, function_oplines, function_file;
};

// walk.go reads these.
enum {
	ENTRY_EXECUTOR = ENTRY_OWN,
	ENTRY_THREAD,
	ENTRY_FRAME,
	ENTRY_DELEGATOR, // a generator that waits in "yield from". The outermost comes first.
	ENTRY_BUILTIN,
	ENTRY_CORRUPT,
	ENTRY_FUNCTION, // begins a description: those of the name, the class and the file that it has follow
	ENTRY_NAME,
	ENTRY_CLASS,
	ENTRY_FILE,
	ENTRY_DESCRIBED,
};

// The starts of zend_execute_data, zend_function and zend_string, which all versions share.
struct frame {
	u64 opline, call, return_value, function, object;
	u32 call_info, arguments;
	u64 previous;
};

struct function {
	u8 type, argument_flags[3];
	u32 flags;
	u64 name, class;
};

struct string {
	u32 references, type_info;
	u64 hash, length;
};

// The filename and line_start of a zend_op_array.
struct origin {
	u64 file;
	u32 line;
};

// Other offsets and constants that all versions share.
enum { CLASS_NAME = 8, OPLINE_BYTES = 32, OPLINE_LINE = 24 };
enum { GENERATOR_FRAME = 56, GENERATOR_DELEGATE = 152, GENERATOR_PLACEHOLDER = 184 };
enum { INTERNAL_FUNCTION = 1, USER_FUNCTION = 2, EVAL_CODE = 4 };
enum { ACC_CALL_VIA_TRAMPOLINE = 1 << 18, CALL_CODE = 1 << 16 };
enum { IS_STRING = 6, STRING_FLAGS = 0x3f0, GC_COLOR = 3u << 30 };

enum { HASHED_WORDS = 16, MAX_TEXT_BYTES = 4096 };

// From the best to the worst.
enum reading { READ, ABSENT, CORRUPT };

// A zend_string that has been read. Neighbouring frames often share a class and a file.
struct text {
	u64 address, length, hash;
};

struct state {
	u64 frame, inner_frame;
	u64 landmark;  // a frame that has been passed, and is met again only if the list is a cycle
	u64 delegator; // the next generator to emit before going on to frame, or 0
	u64 whole;
	u64 reading;
	// The function of the frame before, which a recursion shares. The id is 0 if it could not be read.
	u64 address, id, handler, oplines, opline_bytes;
	struct function function;
	struct origin origin;
	struct text name, class, file;
	u64 words[HASHED_WORDS];
};

// read_user notes a failure in s->reading. A forked worker has yet to touch many pages of opcache's shared memory.
INLINE bool read_user(struct walk *w, struct state *s, void *to, u32 bytes, u64 address)
{
	if (!is_pointer(address)) {
		s->reading = CORRUPT;
		return false;
	}
	if (!bpf_probe_read_user(to, bytes, address))
		return true;
	report_absent(w, address);
	report_absent(w, address + bytes - 1);
	if (s->reading == READ)
		s->reading = ABSENT;
	return false;
}

// read_text hashes the end of a string, where names and paths differ most. PHP's own hash may be unset, and is weak.
INLINE void read_text(struct walk *w, struct state *s, struct text *text, u64 address)
{
	if (address == text->address)
		return;
	struct string string;
	text->address = text->hash = 0;
	if (!address || !read_user(w, s, &string, sizeof string, address))
		return;
	if ((string.type_info & ~(STRING_FLAGS | GC_COLOR)) != IS_STRING) { // freeing one overwrites this too
		s->reading = CORRUPT;
		return;
	}
	u64 hash = mix(string.length, string.hash), length = MIN(string.length, sizeof s->words);
	__builtin_memset(s->words, 0, sizeof s->words);
	if (!read_user(w, s, s->words, AT_MOST(length, sizeof s->words), address + sizeof string + string.length - length))
		return;
#pragma unroll
	for (int i = 0; i < HASHED_WORDS; i++)
		hash = mix(hash, s->words[i]);
	*text = (struct text){address, string.length, hash};
}

INLINE bool emit_text(struct walk *w, u32 kind, const struct text *text)
{
	return !text->address || emit_user(w, kind, text->address + sizeof(struct string), MIN(text->length, MAX_TEXT_BYTES));
}

INLINE void describe(struct walk *w, struct state *s)
{
	struct { u64 id, first_line; } head = {s->id, s->origin.line};
	if (EMIT(w, ENTRY_FUNCTION, head) && emit_text(w, ENTRY_NAME, &s->name) && emit_text(w, ENTRY_CLASS, &s->class) &&
	    emit_text(w, ENTRY_FILE, &s->file))
		EMIT(w, ENTRY_DESCRIBED, s->id);
}

// read_function makes the id from all that the description holds, and from no address. So it cannot outlive its
// meaning, and it stays the same when the next request compiles the function again.
INLINE void read_function(struct walk *w, const struct config *config, struct state *s, u64 address)
{
	s->address = address;
	s->reading = READ;
	s->id = s->opline_bytes = s->origin.file = s->origin.line = 0;
	if (!read_user(w, s, &s->function, sizeof s->function, address))
		return;
	if (s->function.type == INTERNAL_FUNCTION) {
		read_user(w, s, &s->handler, sizeof s->handler, address + config->function_handler);
	} else if (s->function.type != USER_FUNCTION && s->function.type != EVAL_CODE) {
		s->reading = CORRUPT;
	} else if (s->function.flags & ACC_CALL_VIA_TRAMPOLINE) {
		return;
	} else if (read_user(w, s, &s->origin, sizeof s->origin, address + config->function_file)) {
		s->oplines = user_u64(address + config->function_oplines);
		s->opline_bytes = (u64)user_u32(address + config->function_opline_count) * OPLINE_BYTES;
		if (!s->origin.file)
			s->reading = CORRUPT;
	}
	if (s->reading == CORRUPT)
		return;
	u64 class_name = 0;
	if (s->function.name && s->function.class) // an included file has the class of the method that includes it
		read_user(w, s, &class_name, sizeof class_name, s->function.class + CLASS_NAME);
	read_text(w, s, &s->name, s->function.name);
	read_text(w, s, &s->class, class_name);
	read_text(w, s, &s->file, s->origin.file);
	if (s->reading != READ)
		return;
	s->id = mix(mix(mix(mix(TAG, s->origin.line), s->name.hash), s->class.hash), s->file.hash);
	if (needs_description(w->capture, s->id))
		describe(w, s);
}

INLINE bool is_opline(const struct state *s, u64 address)
{
	u64 offset = address - s->oplines;
	return offset < s->opline_bytes && offset % OPLINE_BYTES == 0;
}

// line_of returns 0 if the line is not known. The running function's opline is in a register, unless C code has taken
// that. It is saved in the frame only before a call, or what may throw.
INLINE u32 line_of(struct walk *w, const struct state *s, u64 saved, bool innermost)
{
	u64 running = REGISTER(w->capture, r15, x[28]), opline = innermost && is_opline(s, running) ? running : saved;
	u32 line = 0;
	if (is_opline(s, opline) && bpf_probe_read_user(&line, sizeof line, opline + OPLINE_LINE))
		report_absent(w, opline + OPLINE_LINE);
	return line;
}

// next_delegator returns the frame of the next generator between a placeholder and the one that runs, or 0.
INLINE u64 next_delegator(struct state *s)
{
	u64 frame = user_u64(s->delegator + GENERATOR_FRAME);
	s->delegator = frame && frame != s->inner_frame ? user_u64(s->delegator + GENERATOR_DELEGATE) : 0;
	return s->delegator ? frame : 0;
}

static long step_frame(u32 index, struct walk *w)
{
	const struct config *config = CONFIG(w->capture, struct config);
	struct state *s = STATE(w->capture, struct state);
	u64 delegator = s->delegator ? next_delegator(s) : 0, address = delegator ?: s->frame;
	struct frame frame;
	if (!address) {
		s->whole = true;
		return LOOP_END;
	}
	if (address == s->landmark || !read_user(w, s, &frame, sizeof frame, address)) {
		EMIT(w, ENTRY_CORRUPT, address);
		return LOOP_END;
	}
	if ((index & index + 1) == 0)
		s->landmark = address;
	if (!delegator)
		s->frame = frame.previous;
	if (!frame.function) {
		if (address == frame.object + GENERATOR_PLACEHOLDER)
			s->delegator = frame.object;
		return LOOP_ON;
	}
	if (!delegator)
		s->inner_frame = address;
	if (frame.function != s->address)
		read_function(w, config, s, frame.function);
	if (s->reading == CORRUPT) {
		if (index == 0 && frame.call_info & CALL_CODE) // an included file is freed before its frame is unlinked
			return LOOP_ON;
		EMIT(w, ENTRY_CORRUPT, address);
		return LOOP_END;
	}
	if (s->function.type != INTERNAL_FUNCTION) {
		if (s->function.flags & ACC_CALL_VIA_TRAMPOLINE) // it stands for __call, or for an attribute, and runs no code
			return LOOP_ON;
		struct { u64 id, call_info, line; } entry = {s->id, frame.call_info, line_of(w, s, frame.opline, index == 0)};
		return EMIT(w, delegator ? ENTRY_DELEGATOR : ENTRY_FRAME, entry) ? LOOP_ON : LOOP_END;
	}
	if (!s->function.name) {
		if (!s->handler) // the bottom of a fiber. The frames beyond are on another C stack.
			s->frame = 0;
		return LOOP_ON;
	}
	struct { u64 id, call_info, handler; } entry = {s->id, frame.call_info, s->handler};
	return EMIT(w, ENTRY_BUILTIN, entry) ? LOOP_ON : LOOP_END;
}

SECTION("perf_event") int proffs_php(void *context)
{
	struct walk w = {context, this_capture()};
	if (!w.capture)
		return true;
	struct config *config = CONFIG(w.capture, struct config);
	struct state *s = STATE(w.capture, struct state);
	s->landmark = s->delegator = s->inner_frame = s->whole = s->address = 0;
	s->name.address = s->name.hash = s->class.address = s->class.hash = s->file.address = s->file.hash = 0;
	s->frame = user_u64(config->current_frame);
	begin_walk(&w, TAG);
	EMIT(&w, ENTRY_EXECUTOR, config->executor);
	u64 ids = bpf_get_current_pid_tgid();
	struct { u64 is_main, runs_innermost; } thread = {(u32)ids == ids >> 32, REGISTER(w.capture, r14, x[27]) == s->frame};
	EMIT(&w, ENTRY_THREAD, thread);
	each_frame(&w, step_frame);
	return end_walk(&w, s->whole);
}
