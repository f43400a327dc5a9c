// Strings: Fortran's are padded with blanks, and C's end in a null.
#include "binding.h"

#include <limits.h>
#include <string.h>

// Only a call that is told the size of its room writes a longer string, in any ABI. It is the standard ABI's
// MPI_MAX_LIBRARY_VERSION_STRING.
enum { LONGEST = 8192 };

static size_t trimmed_length(const char *text, size_t length) {
    while (length > 0 && text[length - 1] == ' ') length--;
    return length;
}

char *c_text(struct call *call, const char *text, size_t length, bool exact) {
    length = trimmed_length(text, length);
    while (!exact && length > 0 && *text == ' ') text++, length--;
    char *copy = scratch(call, length + 1, 1);
    if (!copy) return NULL;
    copy[length] = '\0';
    return memcpy(copy, text, length);
}

// The most characters that C may write for a Fortran string of this length.
static size_t capacity(size_t length) { return length > LONGEST ? length : LONGEST; }

// The room starts with no null in it, which shows afterwards whether the call has written a string.
char *text_room(struct call *call, size_t length) {
    char *room = scratch(call, capacity(length) + 1, 1);
    return room ? memset(room, ' ', capacity(length) + 1) : NULL;
}

void store_text(char *text, size_t length, const char *room) {
    const char *end = room ? memchr(room, '\0', capacity(length) + 1) : NULL;
    if (!end) return;
    size_t used = (size_t)(end - room) < length ? (size_t)(end - room) : length;
    memcpy(text, room, used);
    memset(text + used, ' ', length - used);
}

// A program may state more characters than its string has.
int c_limit(int stated, size_t length) {
    return stated > 0 && (size_t)stated > capacity(length) ? (int)capacity(length) : stated;
}

// A size of 0 asks only for the length.
int c_room(int stated, size_t length) {
    int most = c_limit(stated, length);
    return most > 0 && most < INT_MAX ? most + 1 : most;
}

void store_room(int *stated, size_t length, int room) {
    if (room != c_room(*stated, length)) *stated = room - 1;
}

// `count` strings that lie `stride` bytes apart, and a null pointer.
static char **c_list(struct call *call, const char *first, size_t length, size_t stride, int count) {
    char **list = scratch(call, (ptrdiff_t)count + 1, sizeof *list);
    if (!list) return NULL;
    for (int i = 0; i < count; i++) list[i] = c_text(call, first + i * stride, length, false);
    list[count] = NULL;
    return list;
}

static char **c_list_to_blank(struct call *call, const char *first, size_t length, size_t stride) {
    int count = 0;
    while (trimmed_length(first + count * stride, length) > 0) count++;
    return c_list(call, first, length, stride, count);
}

char **c_commands(struct call *call, const char *commands, size_t length, int count) {
    return c_list(call, commands, length, length, count > 0 ? count : 0);
}

char **c_arguments(struct call *call, const char *arguments, size_t length, bool is_significant) {
    if (!is_significant || is_no_arguments(arguments)) return MPI_ARGV_NULL;
    return c_list_to_blank(call, arguments, length, length);
}

// Each command's arguments are a row, so they lie `count` strings apart.
char ***c_argument_lists(struct call *call, const char *arguments, size_t length, int count) {
    if (count <= 0 || is_no_arguments(arguments)) return MPI_ARGVS_NULL;
    char ***lists = scratch(call, count, sizeof *lists);
    for (int i = 0; lists && i < count; i++)
        lists[i] = c_list_to_blank(call, arguments + i * length, length, count * length);
    return lists;
}
