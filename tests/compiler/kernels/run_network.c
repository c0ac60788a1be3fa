/* Runs a compiled network once: run_network HEIGHT WIDTH GATE_LOGIT WEIGHT_BYTES.
 * Reads the weights and then the RGB pixels from stdin. Writes the cells and then their values to stdout. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void gfnet_sizes(int64_t, int64_t, int64_t, int64_t *);
void gfnet_begin(void *, const void *, void *, const void *, int64_t, int64_t, int64_t, int64_t, float);
void gfnet_work(void *, int64_t);
void gfnet_count(void *, int64_t *);
void gfnet_collect(void *, void *, void *);

/* `size` bytes that are NaN as floats, followed by an inaccessible page. */
static void *allocate_guarded(size_t size) {
    size_t page = (size_t)getpagesize(), usable = (size + page - 1) / page * page;
    char *memory = mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory + usable, page, PROT_NONE)) abort();
    memset(memory, 255, usable);
    return memory + usable - size;
}

static void *read_input(size_t size) {
    void *buffer = allocate_guarded(size);
    if (fread(buffer, 1, size, stdin) != size) abort();
    return buffer;
}

int main(int argc, char **argv) {
    if (argc != 5) return 2;
    int64_t height = atol(argv[1]), width = atol(argv[2]), sizes[2], cell_count;
    void *weights = read_input(atol(argv[4]));
    void *pixels = read_input(3 * height * width);
    gfnet_sizes(height, width, 1, sizes);
    void *job = allocate_guarded(sizes[0]);
    gfnet_begin(job, weights, allocate_guarded(sizes[1]), pixels, 3 * width, height, width, 0, strtof(argv[3], NULL));
    gfnet_work(job, 0);
    gfnet_count(job, &cell_count);
    void *cells = allocate_guarded(12 * cell_count);
    void *values = allocate_guarded(180 * cell_count);
    gfnet_collect(job, cells, values);
    fwrite(cells, 12, cell_count, stdout);
    fwrite(values, 180, cell_count, stdout);
    return 0;
}
