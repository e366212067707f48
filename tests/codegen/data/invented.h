/* An invented header with one of each thing that the model can hold. */
#if !defined(CUDNN_H_)
#define CUDNN_H_
#include <stdint.h>

#define CUDNN_MAJOR 9
#define CUDNN_MINOR 99
#define CUDNN_PATCHLEVEL 1
#define CUDNN_TINY 1e-5
#define CUDNN_BIT(n) (1U << (n))
#define CUDNN_TITLE "toy"
#ifdef _WIN32
#error not this branch
#elif CUDNN_MAJOR > 8
#define CUDNN_DEPRECATED
#endif

typedef struct cudnnToy *cudnnToy_t;
typedef void *cudnnAny_t CUDNN_DEPRECATED;
typedef unsigned cudnnMask_t;
typedef enum cudnnColour {
    CUDNN_RED = -1,
    CUDNN_GREEN CUDNN_DEPRECATED,
    CUDNN_BLUE = CUDNN_BIT(3),
} cudnnColour_t;
enum { CUDNN_LOOSE };
enum { CUDNN_SPARE = 2 };
struct cudnnBare { int64_t sizes[2][3]; };
typedef struct {
    union Choice { cudnnColour_t colour; float shade; } choice;
    unsigned flag : 1;
} cudnnPaint_t;
typedef void (*cudnnHook_t)(const char *format, ...);

const char *cudnnToyName(void);
CUDNN_DEPRECATED int cudnnPaintToy(cudnnToy_t toy, const cudnnPaint_t coats[], cudaStream_t);
void cudnnVisitToys(int (*visit)(cudnnToy_t toy));
#endif
