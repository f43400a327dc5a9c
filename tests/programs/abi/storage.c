/* With -DLIBRARY, a library with a large variable for each thread. Else a program that reaches it as OpenMP's code
 * does. */
#ifdef LIBRARY
__thread char scratch[300000] = {[299999] = 7};
#else
#include "check.h"

extern __thread char scratch[];

int main(int count, char **arguments) {
    start();
    CHECK(scratch[299999] == 7 && count == 2 && !strcmp(arguments[1], "two words"));
    return finish();
}
#endif
