// Reads the inputs. Then writes, for each case, its name in 64 bytes, its results and its memory.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "case.h"

static struct Case {
    char name[64];
    Body *body;
    u32 items, threads;
} cases[2048], *current;
static u32 count;

static Input inputs[ITEMS];
static struct { u64 results[ITEMS], memory[MEMORY_WORDS]; } output;
static pthread_barrier_t meeting;

void add_case(const char *name, Body *body, u32 items, u32 threads) {
    if (count == sizeof cases / sizeof *cases) abort();
    cases[count] = (struct Case){"", body, items, threads};
    snprintf(cases[count].name, sizeof cases->name, "%s", name);
    count++;
}

void barrier(void) { pthread_barrier_wait(&meeting); }

static void *work(void *first) {
    for (u64 item = (u64)first; item < current->items; item += current->threads) {
        output.results[item] = current->body(inputs, output.memory, item);
        if (current->threads > 1) barrier();
    }
    return NULL;
}

int main(void) {
    if (fread(inputs, sizeof inputs, 1, stdin) != 1) return 1;
    pthread_barrier_init(&meeting, NULL, GROUP);
    for (current = cases; current < cases + count; current++) {
        pthread_t threads[GROUP];
        memset(&output, 0, sizeof output);
        for (u64 n = 0; n < current->threads; n++)
            if (pthread_create(&threads[n], NULL, work, (void *)n)) return 1;
        for (u64 n = 0; n < current->threads; n++) pthread_join(threads[n], NULL);
        fwrite(current->name, sizeof current->name, 1, stdout);
        fwrite(&output, sizeof output, 1, stdout);
    }
}
