// Copies the Python frames of the sampled thread.
#include "walker.h"

#define TAG 0x6e6f68747970ull // "python"

// What the daemon needs to place the frames. Each walk carries it, since a forked child may exit before it is probed.
struct interpreter {
	u64 minor, loop, cold_low, cold_entry;
};

// layout.go writes this. An offset that a version has no use for is 0.
struct config {
	struct interpreter interpreter;
	u64 interpreters; // the address of the head of their list
	u64 code_type;
	u16 object_type, object_size;
	u16 interpreter_next, interpreter_threads;
	u16 thread_next, thread_id, thread_frame; // in 3.11 and 3.12, the last leads to a _PyCFrame
	u16 cframe_frame, cframe_previous;
	u16 frame_previous, frame_code, frame_instruction, frame_owner, frame_bytecode_copy;
	u16 code_first_line, code_file, code_name, code_lines, code_bytecode, code_bytecode_copies;
	u16 bytes_data, string_state, string_kind_shift, ascii_bytes, compact_bytes;
};

// walk.go reads these. The three kinds of text have characters of 1, 2 and 4 bytes.
enum {
	ENTRY_INTERPRETER = ENTRY_OWN,
	ENTRY_FRAME,
	ENTRY_LOOP, // ends the frames of one call of the C loop, and holds an address in its native frame, or 0
	ENTRY_CORRUPT,
	ENTRY_CODE, // begins a description: the name, the file and the table of lines follow
	ENTRY_TEXT_1,
	ENTRY_TEXT_2,
	ENTRY_TEXT_4,
	ENTRY_LINES,
	ENTRY_DESCRIBED,
};

#define MAX(a, b) ((a) > (b) ? (a) : (b))

enum { MAX_THREADS = 4096, HASHED_WORDS = 16, MAX_TEXT_BYTES = 4096 };
enum { MAX_FRAME_OFFSET = 127 }; // layout.go has it too

// A string's characters, or the contents of a bytes.
struct text {
	u64 address, bytes, kind;
};

struct state {
	u64 interpreter, thread;
	u64 frame, cframe;
	u64 whole;
	u64 ends_loop, in_loop; // of the frame in hand; see ENTRY_LOOP
	// Those of the frame before, which a recursion shares, and most neighbours their file.
	u64 code, id, file, file_hash;
	u64 words[HASHED_WORDS];
	// The start of the frame in hand. A read costs about the same whatever its size, so each frame gets one.
	u64 head_bytes;
	u8 head[MAX_FRAME_OFFSET + 9];
};

#define IN_FRAME(s, type, offset) (*(type *)((s)->head + AT_MOST(offset, MAX_FRAME_OFFSET)))

INLINE u64 head_bytes(const struct config *config)
{
	u64 pointers = MAX(MAX(config->frame_previous, config->frame_code), config->frame_instruction) + 8;
	return MAX(pointers, MAX(config->frame_owner + 1, config->frame_bytecode_copy + 4));
}

enum { THREAD_SLOTS = 1 << 12 };

// The thread state that each thread had at its last sample. One that is stale, or another thread's, is only a miss.
struct {
	NUMBER(type, MAP_ARRAY);
	NUMBER(max_entries, THREAD_SLOTS);
	TYPE(key, u32);
	TYPE(value, u64);
} last_threads SECTION(".maps");

INLINE bool has_cframes(const struct config *config) { return config->cframe_previous != 0; }

INLINE u64 innermost_frame(const struct config *config, struct state *s, u64 thread)
{
	u64 frame = user_u64(thread + config->thread_frame);
	if (!has_cframes(config))
		return frame;
	s->cframe = frame;
	return is_pointer(frame) ? user_u64(frame + config->cframe_frame) : 0;
}

// find_thread goes through the thread states of all interpreters. The interpreter's own pointer to the present one is
// null while a thread has released the GIL, and its thread-specific key would take the layout of each C library.
static long find_thread(u32 index, struct walk *w)
{
	const struct config *config = CONFIG(w->capture, struct config);
	struct state *s = STATE(w->capture, struct state);
	if (!is_pointer(s->thread)) {
		if (!is_pointer(s->interpreter))
			return LOOP_END;
		s->thread = user_u64(s->interpreter + config->interpreter_threads);
		s->interpreter = user_u64(s->interpreter + config->interpreter_next);
		return LOOP_ON;
	}
	if (is_own_thread(w->capture, user_u64(s->thread + config->thread_id))) {
		s->whole = true;
		if ((s->frame = innermost_frame(config, s, s->thread)))
			return LOOP_END;
	}
	s->thread = user_u64(s->thread + config->thread_next);
	return LOOP_ON;
}

// is_listed is false of a thread state that has been deleted, and of the first in its list.
INLINE bool is_listed(const struct config *config, u64 thread)
{
	u64 previous = user_u64(thread); // its first member
	return is_pointer(previous) && user_u64(previous + config->thread_next) == thread;
}

// find_frame spares most samples the search, which takes 0.3 ms among 2,000 threads. With several interpreters a thread
// may have frames in each, and only the search tells which are the innermost.
INLINE void find_frame(struct walk *w, const struct config *config, struct state *s)
{
	u32 slot = mix(mix(TAG, w->capture->pid), w->capture->thread_pointer) % THREAD_SLOTS;
	u64 *last = bpf_map_lookup_elem(&last_threads, &slot);
	if (!last)
		return;
	u64 thread = *last;
	if (thread && is_own_thread(w->capture, user_u64(thread + config->thread_id)) && is_listed(config, thread) &&
	    !user_u64(s->interpreter + config->interpreter_next) && (s->frame = innermost_frame(config, s, thread)))
		return;
	enum { FEW_THREADS = 8 };
	*last = bpf_loop(MAX_THREADS, find_thread, w, 0) > FEW_THREADS && s->frame ? s->thread : 0;
}

INLINE struct text text_of_bytes(const struct config *config, u64 object)
{
	return (struct text){object + config->bytes_data, user_u64(object + config->object_size), ENTRY_LINES};
}

// text_of_string returns no kind if the object cannot be a string.
INLINE struct text text_of_string(const struct config *config, u64 object)
{
	enum { KIND = 7, COMPACT = 8, ASCII = 16 };
	u32 state = user_u32(object + config->string_state) >> (config->string_kind_shift & 31);
	u64 width = state & KIND;
	struct text text = {object + (state & ASCII ? config->ascii_bytes : config->compact_bytes)};
	if (!(state & COMPACT)) // an instance of a subclass of str
		text.address = user_u64(object + config->compact_bytes);
	text.bytes = user_u64(object + config->object_size) * width;
	text.kind = width == 1 ? ENTRY_TEXT_1 : width == 2 ? ENTRY_TEXT_2 : width == 4 ? ENTRY_TEXT_4 : 0;
	return text;
}

// hash_memory hashes the end of a range, where names and paths differ most.
INLINE u64 hash_memory(struct state *s, u64 address, u64 bytes)
{
	u64 hash = bytes, length = MIN(bytes, sizeof s->words);
	__builtin_memset(s->words, 0, sizeof s->words);
	OPAQUE(length);
	if (length <= sizeof s->words)
		bpf_probe_read_user(s->words, length, address + bytes - length);
#pragma unroll
	for (int i = 0; i < HASHED_WORDS; i++)
		hash = mix(hash, s->words[i]);
	return hash;
}

INLINE u64 hash_text(struct state *s, struct text text) { return hash_memory(s, text.address, text.bytes); }

// in_code returns a field that identify has just hashed.
INLINE u64 in_code(const struct config *config, struct state *s, u64 offset)
{
	return s->words[AT_MOST((offset - config->code_first_line) / 8, HASHED_WORDS - 1)];
}

// identify tells a code object from any other that has been at its address. From 3.12 on its fields include a serial
// number. Before that all of them can come again, as can the addresses of its strings, so their contents count too.
GLOBAL u64 identify(u64 code)
{
	struct capture *capture = this_capture();
	if (!capture)
		return 0;
	const struct config *config = CONFIG(capture, struct config);
	struct state *s = STATE(capture, struct state);
	u64 id = mix(code, hash_memory(s, code + config->code_first_line, config->code_lines + 8 - config->code_first_line));
	if (config->interpreter.minor >= 12)
		return id;
	u64 file = in_code(config, s, config->code_file), name = in_code(config, s, config->code_name);
	u64 lines = in_code(config, s, config->code_lines);
	if (file != s->file) {
		s->file = file;
		s->file_hash = hash_text(s, text_of_string(config, file));
	}
	id = mix(id, hash_text(s, text_of_string(config, name)));
	return mix(mix(id, s->file_hash), hash_text(s, text_of_bytes(config, lines)));
}

INLINE bool emit_string(struct walk *w, const struct config *config, u64 object)
{
	struct text text = text_of_string(config, object);
	if (!text.kind)
		report_absent(w, object + config->string_state);
	return text.kind && emit_user(w, text.kind, text.address, MIN(text.bytes, MAX_TEXT_BYTES));
}

INLINE void describe(struct walk *w, const struct config *config, u64 code, u64 id)
{
	struct { u64 id, first_line; } head = {id, user_u32(code + config->code_first_line)};
	if (!EMIT(w, ENTRY_CODE, head) || !emit_string(w, config, user_u64(code + config->code_name)) ||
	    !emit_string(w, config, user_u64(code + config->code_file)))
		return;
	u64 table = user_u64(code + config->code_lines), object;
	if (bpf_probe_read_user(&object, sizeof object, table + config->object_size)) {
		report_absent(w, table + config->object_size);
		return;
	}
	struct text lines = text_of_bytes(config, table);
	enum { MAX_PIECES = 4 };
#pragma unroll
	for (u64 done = 0; done < MAX_PIECES * MAX_ENTRY_BYTES; done += MAX_ENTRY_BYTES) {
		if (done >= lines.bytes || (done && w->capture->room < w->capture->reserved + MAX_ENTRY_BYTES))
			break;
		if (!emit_user(w, ENTRY_LINES, lines.address + done, lines.bytes - done))
			return;
	}
	EMIT(w, ENTRY_DESCRIBED, id);
}

// position returns how many bytes into its bytecode a frame is.
INLINE s64 position(const struct config *config, struct state *s, u64 code)
{
	if (config->interpreter.minor <= 10)
		return (s64)IN_FRAME(s, s32, config->frame_instruction) * (config->interpreter.minor == 10 ? 2 : 1);
	u64 bytecode = code + config->code_bytecode;
	if (config->code_bytecode_copies) { // without the GIL, each thread may have its own: a count, and then the pointers
		u32 copy = IN_FRAME(s, u32, config->frame_bytecode_copy);
		if (copy)
			bytecode = user_u64(user_u64(code + config->code_bytecode_copies) + 8 + 8 * (u64)copy);
	}
	return IN_FRAME(s, u64, config->frame_instruction) - bytecode;
}

INLINE bool emit_frame(struct walk *w, const struct config *config, struct state *s)
{
	u64 code = IN_FRAME(s, u64, config->frame_code) & ~7ull; // 3.14 tags it
	if (code != s->code || !code) {
		if (user_u64(code + config->object_type) != config->code_type) {
			report_absent(w, code + config->object_type);
			EMIT(w, ENTRY_CORRUPT, code);
			return false;
		}
		s->code = code;
		s->id = identify(code);
		if (needs_description(w->capture, s->id))
			describe(w, config, code, s->id);
	}
	struct { u64 id; s64 position; } entry = {s->id, position(config, s, code)};
	return EMIT(w, ENTRY_FRAME, entry);
}

// step_frame also finds where each call of the C loop began. Up to 3.10 that is at every frame. 3.11 flags the frame,
// and has a _PyCFrame on the C stack. Later versions have an entry frame there, which runs no function.
static long step_frame(u32 index, struct walk *w)
{
	enum { OWNED_BY_C = 3 }; // and, from 3.14, the next value too
	const struct config *config = CONFIG(w->capture, struct config);
	struct state *s = STATE(w->capture, struct state);
	u64 frame = s->frame, minor = config->interpreter.minor;
	if (bpf_probe_read_user(s->head, AT_MOST(s->head_bytes, sizeof s->head), frame)) {
		report_absent(w, frame);
		report_absent(w, frame + s->head_bytes - 1);
		EMIT(w, ENTRY_CORRUPT, frame);
		return LOOP_END;
	}
	u8 owner = config->frame_owner ? IN_FRAME(s, u8, config->frame_owner) : 0; // in 3.11, is_entry
	s->frame = IN_FRAME(s, u64, config->frame_previous);
	bool runs_function = minor < 12 || owner < OWNED_BY_C;
	s->in_loop = runs_function ? 0 : frame;
	if (minor == 11 && owner) {
		s->in_loop = s->cframe;
		s->cframe = user_u64(s->cframe + config->cframe_previous);
	}
	s->ends_loop = s->in_loop || minor <= 10;
	if (runs_function && !emit_frame(w, config, s))
		return LOOP_END;
	if (s->ends_loop && !EMIT(w, ENTRY_LOOP, s->in_loop))
		return LOOP_END;
	s->whole = !s->frame;
	return s->whole ? LOOP_END : LOOP_ON;
}

SECTION("perf_event") int proffs_cpython(void *context)
{
	struct walk w = {context, this_capture()};
	if (!w.capture)
		return true;
	const struct config *config = CONFIG(w.capture, struct config);
	struct state *s = STATE(w.capture, struct state);
	s->thread = s->frame = s->whole = s->code = s->file = 0;
	s->interpreter = user_u64(config->interpreters);
	s->head_bytes = head_bytes(config);
	begin_walk(&w, TAG);
	struct interpreter interpreter = config->interpreter;
	EMIT(&w, ENTRY_INTERPRETER, interpreter);
	find_frame(&w, config, s);
	if (s->frame) {
		s->whole = false;
		each_frame(&w, step_frame);
	}
	return end_walk(&w, s->whole);
}
