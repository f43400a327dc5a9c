#include "ptx.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMES = 256, MOST_INSTRUCTIONS = 256, NAME = 32 };
enum opcode { MOV, LD, ST, ADD, SUB, MUL, MAD, DIV, AND, OR, XOR, SHL, SETP, SELP, CVT, BRA, RET };
static const char OPCODES[] = " mov ld st add sub mul mad div and or xor shl setp selp cvt bra ret ";
enum comparison { EQ, NE, LT, LE, GT, GE };
static const char COMPARISONS[] = " eq ne lt le gt ge ";
/* The first cells of every kernel. Its parameters follow. */
enum { ALWAYS, THREAD, THREADS, BLOCK, BLOCKS, PARAMETERS };

/* The kind is the first letter of its name, or 'h' for bf16. */
struct type {
    char kind;
    int bits;
};

/* Each operand is a cell: a register, a parameter, a constant, or a label with the number of its instruction. */
struct instruction {
    enum opcode opcode;
    enum comparison comparison;
    struct type type, source;
    int guard, is_negated, is_wide, is_parameter, operands[4];
    int64_t offset;
};

struct kernel {
    char name[NAME], names[MOST_NAMES][NAME];
    uint64_t cells[MOST_NAMES];
    int cell_count, parameter_count, parameter_bits[MOST_PARAMETERS], length;
    struct instruction code[MOST_INSTRUCTIONS];
};

static int place_in(const char *list, const char *word) {
    int place = 0;
    for (size_t len = strlen(word); *++list; list = strchr(list, ' '), place++)
        if (!strncmp(list, word, len) && list[len] == ' ') return place;
    return -1;
}

static struct type type_named(const char *word) {
    if (!strcmp(word, "pred")) return (struct type){'b', 1};
    if (!strcmp(word, "bf16")) return (struct type){'h', 16};
    return (struct type){word[0], strchr("bsuf", word[0]) ? atoi(word + 1) : 0};
}

static int cell(struct kernel *kernel, const char *name) {
    for (int i = 0; i < kernel->cell_count; i++)
        if (!strcmp(kernel->names[i], name)) return i;
    if (kernel->cell_count == MOST_NAMES || strlen(name) >= NAME) abort();
    int is_float = !strncmp(name, "0f", 2) || !strncmp(name, "0d", 2);
    strcpy(kernel->names[kernel->cell_count], name);
    kernel->cells[kernel->cell_count] = is_float ? strtoull(name + 2, NULL, 16) : (uint64_t)strtoll(name, NULL, 0);
    return kernel->cell_count++;
}

static int parse_mnemonic(struct instruction *new, char *mnemonic) {
    char *rest;
    int opcode = place_in(OPCODES, strtok_r(mnemonic, ".", &rest));
    for (const char *word; (word = strtok_r(NULL, ".", &rest));) {
        if (type_named(word).bits)
            new->source = type_named(word), new->type = new->type.bits ? new->type : new->source;
        else if (place_in(COMPARISONS, word) >= 0)
            new->comparison = place_in(COMPARISONS, word);
        else if (place_in(" wide param lo rn ", word) < 0)
            return 0;
        new->is_wide |= !strcmp(word, "wide"), new->is_parameter |= !strcmp(word, "param");
    }
    new->opcode = opcode;
    return opcode >= 0;
}

static int parse_statement(struct kernel *kernel, char *statement) {
    static const char GAPS[] = " \t\n,[]{}";
    char *rest, *word = strtok_r(statement, GAPS, &rest);
    for (; word && word[strlen(word) - 1] == ':'; word = strtok_r(NULL, GAPS, &rest)) {
        word[strlen(word) - 1] = 0;
        kernel->cells[cell(kernel, word)] = kernel->length;
    }
    if (!word || !strcmp(word, ".reg")) return 1;
    if (kernel->length == MOST_INSTRUCTIONS) return 0;
    struct instruction *new = &kernel->code[kernel->length++];
    if (*word == '@') {
        new->is_negated = word[1] == '!';
        new->guard = cell(kernel, word + 1 + new->is_negated);
        word = strtok_r(NULL, GAPS, &rest);
    }
    if (!word || !parse_mnemonic(new, word)) return 0;
    for (int i = 0; i < 4 && (word = strtok_r(NULL, GAPS, &rest)); i++) {
        char *plus = strchr(word, '+');
        if (plus) new->offset = atol(plus + 1), *plus = 0;
        new->operands[i] = cell(kernel, word);
    }
    return 1;
}

static int parse(struct kernel *kernel, char *text) {
    static const char GAPS[] = " \t\n,()";
    for (char *comment; (comment = strstr(text, "//"));) memset(comment, ' ', strcspn(comment, "\n"));
    char *rest, *head = strstr(text, ".entry"), *body = head ? strchr(head, '{') : NULL;
    if (!body) return 0;
    *body++ = 0;
    const char *name = strtok_r(head + strlen(".entry"), GAPS, &rest);
    if (!name || strlen(name) >= NAME) return 0;
    strcpy(kernel->name, name);
    const char *const first[] = {"1", "%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x"};
    for (int i = 0; i < PARAMETERS; i++) cell(kernel, first[i]);
    while (strtok_r(NULL, GAPS, &rest)) {
        const char *type = strtok_r(NULL, GAPS, &rest), *parameter = strtok_r(NULL, GAPS, &rest);
        if (!parameter || kernel->parameter_count == MOST_PARAMETERS) return 0;
        kernel->parameter_bits[kernel->parameter_count++] = type_named(type + 1).bits;
        cell(kernel, parameter);
    }
    for (char *statement = strtok_r(body, ";", &rest); statement; statement = strtok_r(NULL, ";", &rest))
        if (!parse_statement(kernel, statement)) return 0;
    return 1;
}

struct kernel *compile(const char *text) {
    struct kernel *kernel = calloc(1, sizeof *kernel);
    char *copy = strdup(text);
    if (!kernel || !copy) abort();
    int is_valid = parse(kernel, copy);
    free(copy);
    if (is_valid) return kernel;
    free(kernel);
    return NULL;
}

int is_named(const struct kernel *kernel, const char *name) { return !strcmp(kernel->name, name); }

void take_arguments(struct launch *launch, void *const *places) {
    for (int i = 0; i < launch->kernel->parameter_count; i++)
        memcpy(&launch->arguments[i], places[i], launch->kernel->parameter_bits[i] / 8);
}

static inline int is_real(struct type type) { return type.kind == 'f' || type.kind == 'h'; }

/* The low bits of a value, extended as its type says. */
static inline uint64_t cut(struct type type, uint64_t value) {
    int rest = 64 - type.bits;
    return type.kind == 's' ? (uint64_t)((int64_t)(value << rest) >> rest) : value << rest >> rest;
}

union number {
    uint64_t bits;
    float single;
    double twice;
};

static inline double real(struct type type, uint64_t bits) {
    if (type.bits == 64) return (union number){bits}.twice;
    if (type.bits == 32 || type.kind == 'h') return (union number){bits << (32 - type.bits)}.single;
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return (bits & 0x8000 ? -1 : 1) * (exponent < 31 ? size : fraction ? NAN : INFINITY);
}

/* Rounds to the nearest. A double holds a sum or a product of floats so well that this rounds as once. */
static inline uint64_t bits_of(struct type type, double value) {
    if (type.bits == 64) return (union number){.twice = value}.bits;
    if (type.bits == 32) return (uint32_t)(union number){.single = value}.bits;
    if (isnan(value)) return 0x7fff;
    int digits = type.kind == 'h' ? 7 : 10, bias = type.kind == 'h' ? 127 : 15;
    double exponent = fmin(fmax(logb(value), 1 - bias), bias + 1);
    double bits = ldexp(exponent + bias - 1, digits) + nearbyint(ldexp(fabs(value), digits - exponent));
    return (signbit(value) ? 0x8000 : 0) | (uint64_t)fmin(bits, (2 * bias + 1) << digits);
}

#define COMPARE(how, a, b) ((int[]){a == b, (a < b) || (a > b), (a < b), a <= b, (a > b), a >= b}[how])

static inline uint64_t calculate(const struct instruction *it, uint64_t a, uint64_t b, uint64_t c) {
    struct type type = it->type, result = {type.kind, type.bits << it->is_wide};
    if (it->opcode == MOV) return cut(type, a);
    if (it->opcode == SELP) return cut(type, c ? a : b);
    if (is_real(type)) {
        double x = real(it->source, a), y = real(type, b);
        if (it->opcode == SETP) return COMPARE(it->comparison, x, y);
        if (it->opcode == CVT) return bits_of(type, x);
        return bits_of(type, it->opcode == ADD ? x + y : it->opcode == SUB ? x - y : it->opcode == MUL ? x * y : x / y);
    }
    a = cut(it->source, a), b = cut(type, b);
    switch (it->opcode) {
    case SETP:
        return type.kind == 's' ? COMPARE(it->comparison, (int64_t)a, (int64_t)b) : COMPARE(it->comparison, a, b);
    case DIV:
        return b ? cut(type, type.kind == 's' ? (uint64_t)((int64_t)a / (int64_t)b) : a / b) : 0;
    default: {
        const uint64_t all[] = {[ADD] = a + b, [SUB] = a - b, [MUL] = a * b,       [MAD] = a * b + c, [AND] = a & b,
                                [OR] = a | b,  [XOR] = a ^ b, [SHL] = a << b % 64, [CVT] = a};
        return cut(result, all[it->opcode]);
    }
    }
}

static int run_thread(const struct kernel *kernel, uint64_t *cells, void *(*reach)(uint64_t, size_t)) {
    for (int next = 0; next < kernel->length;) {
        const struct instruction *it = &kernel->code[next++];
        uint64_t *first = &cells[it->operands[0]], second = cells[it->operands[1]];
        if ((cells[it->guard] != 0) == it->is_negated) continue;
        if (it->opcode == RET) break;
        if (it->opcode == BRA) {
            next = *first;
        } else if (it->is_parameter) {
            *first = cut(it->type, second);
        } else if (it->opcode == LD || it->opcode == ST) {
            uint64_t address = (it->opcode == LD ? second : *first) + it->offset, bytes = it->type.bits / 8, value = 0;
            void *place = reach(address, bytes);
            if (!place || address & (bytes - 1)) return place ? MISALIGNED_ADDRESS : ILLEGAL_ADDRESS;
            if (it->opcode == ST) memcpy(place, &second, bytes);
            if (it->opcode == LD) memcpy(&value, place, bytes), *first = cut(it->type, value);
        } else {
            *first = calculate(it, second, cells[it->operands[2]], cells[it->operands[3]]);
        }
    }
    return 0;
}

int execute(const struct launch *launch, void *(*reach)(uint64_t, size_t)) {
    uint64_t cells[MOST_NAMES];
    memcpy(cells, launch->kernel->cells, sizeof cells);
    memcpy(cells + PARAMETERS, launch->arguments, launch->kernel->parameter_count * sizeof *cells);
    cells[THREADS] = launch->threads, cells[BLOCKS] = launch->blocks;
    /* A device keeps to no order either. */
    for (cells[BLOCK] = launch->blocks; cells[BLOCK]--;)
        for (cells[THREAD] = launch->threads; cells[THREAD]--;) {
            int code = run_thread(launch->kernel, cells, reach);
            if (code) return code;
        }
    return 0;
}
