/* Error handlers, and MPI::Exception. */
#include "classes.h"

#include <stddef.h>

typedef void Handler(Object *, int *, ...);

/* C's handlers get no state of their own, so they look up the C++ function by their handle. */
typedef struct Registration {
    MPI_Errhandler handle;
    Handler *function;
    struct Registration *next;
} Registration;
static Registration *registrations;

static void handle(MPI_Errhandler handler, Object object, int *code) {
    Registration *found = __atomic_load_n(&registrations, __ATOMIC_SEQ_CST);
    while (found->handle != handler) found = found->next;
    PMPI_Errhandler_free(&handler);
    found->function(&object, code);
}

static void enrol(Object *result, MPI_Errhandler handler, Handler *function) {
    Registration *added = keel_cxx_keep(&(Registration){handler, function, NULL}, sizeof *added);
    while (
        !__atomic_compare_exchange_n(&registrations, &added->next, added, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    }
    *result = OBJECT(Errhandler, handler);
}

/* C++ returns a class with virtual methods through a hidden pointer, which AArch64 passes in a register of its own. */
#ifdef __aarch64__
#define RESULT_PARAMETER
#define RESULT_VARIABLE                                                                                                \
    register Object *x8 __asm__("x8");                                                                                 \
    __asm__("" : "=r"(x8));                                                                                            \
    Object *result = x8;
#else
#define RESULT_PARAMETER Object *result,
#define RESULT_VARIABLE
#endif

#define CREATE_ERRHANDLER(class, symbol, object)                                                                       \
    static void on_##class(MPI_##class * handle_in_c, int *code, ...) {                                                \
        MPI_Errhandler handler;                                                                                        \
        PMPI_##class##_get_errhandler(*handle_in_c, &handler);                                                         \
        handle(handler, object, code);                                                                                 \
    }                                                                                                                  \
    Object *create_for_##class(RESULT_PARAMETER Handler * function) NAMED(symbol);                                     \
    Object *create_for_##class(RESULT_PARAMETER Handler * function) {                                                  \
        RESULT_VARIABLE;                                                                                               \
        MPI_Errhandler handler = MPI_ERRHANDLER_NULL;                                                                  \
        MPI_##class##_create_errhandler(on_##class, &handler);                                                         \
        return enrol(result, handler, function), result;                                                               \
    }

CREATE_ERRHANDLER(Comm, _ZN3MPI4Comm17Create_errhandlerEPFvRS0_PizE, communicator(*handle_in_c))
CREATE_ERRHANDLER(File, _ZN3MPI4File17Create_errhandlerEPFvRS0_PizE, OBJECT(File, *handle_in_c))
CREATE_ERRHANDLER(Win, _ZN3MPI3Win17Create_errhandlerEPFvRS0_PizE, OBJECT(Win, *handle_in_c))

/* From the C++ run time, which any program that catches an exception has loaded. */
extern void *const class_type_info[] NAMED(_ZTVN10__cxxabiv117__class_type_infoE) __attribute__((weak));
void *new_array(size_t size) NAMED(_Znam) __attribute__((weak));
void delete_array(void *array) NAMED(_ZdaPv) __attribute__((weak));
void *__cxa_allocate_exception(size_t size) __attribute__((weak));
void __cxa_throw(void *exception, void *type, void (*destroy)(void *)) __attribute__((weak));

typedef struct {
    int code;
    char *text;
    int class;
} Exception;

static void destroy_exception(void *exception) { delete_array(((Exception *)exception)->text); }

static void throw_exception(MPI_Comm *comm, int *code, ...) {
    /* A catch compares types by name. */
    static const void *type[] = {class_type_info + 2, "N3MPI9ExceptionE"};
    int length;
    (void)comm;
    Exception *exception = __cxa_allocate_exception(sizeof *exception);
    *exception = (Exception){*code, new_array(MPI_MAX_ERROR_STRING), MPI_ERR_UNKNOWN};
    PMPI_Error_class(*code, &exception->class);
    PMPI_Error_string(*code, exception->text, &length);
    __cxa_throw(exception, type, destroy_exception);
}

Object cxx_throw_exceptions NAMED(_ZN3MPI23ERRORS_THROW_EXCEPTIONSE);

__attribute__((constructor)) static void make_throwing_handler(void) {
    MPI_Errhandler handler;
    PMPI_Comm_create_errhandler(throw_exception, &handler);
    cxx_throw_exceptions = OBJECT(Errhandler, handler);
}
