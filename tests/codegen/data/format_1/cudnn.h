/* An invented header. */
#define CUDNN_MAJOR 12
#define CUDNN_MINOR 0
#define CUDNN_PATCHLEVEL 0
#define CUDNN_TOY_SOFT 1
#define CUDNN_TOY_ROUND 2

typedef enum { CUDNN_STATUS_SUCCESS } cudnnStatus_t;
typedef enum { CUDNN_COLOUR_PALE, CUDNN_COLOUR_DEEP, CUDNN_COLOUR_COUNT } cudnnColour_t;
typedef struct cudnnToyStruct *cudnnToy_t;
typedef struct { void *ptr; } cudnnToyView_t;

cudnnStatus_t cudnnCreateToy(cudnnToy_t *toy);
cudnnStatus_t cudnnDestroyToy(cudnnToy_t toy);
cudnnStatus_t cudnnSetToySize(cudnnToy_t toy, int n, const int sizeA[], unsigned options);
cudnnStatus_t cudnnGetToySize(cudnnToy_t toy, int room, cudnnColour_t *colour, int *n, int sizeA[]);
cudnnStatus_t cudnnPaintToy(cudnnToy_t toy, const void *x, void *y);
