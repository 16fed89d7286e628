#pragma once

// Convoy for C99, and for any language that calls C. Link convoy::c. docs/c-api.md is the guide,
// and gives the keys of all the JSON below.
//
// - A call returns CONVOY_OK, or another status and leaves its message in convoy_last_error().
// - Start a struct as `{sizeof(convoy_fit_options)}`: a field that is 0 has its default. A pointer
//   may be NULL only if it is to options or a control, or where this header says so.
// - Text and paths are UTF-8. No call keeps a pointer that it was given.
// - What a call gives through `char**`, `void**` or `float**` is yours, to pass to convoy_free.
//   After a failure it is NULL, and so is a new handle.

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(CONVOY_BUILDING_C_API)
#define CONVOY_C_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define CONVOY_C_API __attribute__((visibility("default")))
#else
#define CONVOY_C_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using)

typedef enum convoy_status {
  CONVOY_OK = 0,
  CONVOY_INVALID_ARGUMENT = 1,
  CONVOY_FILE_ERROR = 2,  ///< A file, or bytes, are missing or damaged; or it cannot be written.
  CONVOY_UNSUPPORTED = 3,
  CONVOY_DEVICE_ERROR = 4,
  CONVOY_NO_GPU = 5,       ///< One was required. The message has the diagnosis.
  CONVOY_DIVERGED = 6,     ///< The loss or a weight stopped being finite.
  CONVOY_INTERRUPTED = 7,  ///< By a stop flag. The model can still be used.
  CONVOY_OUT_OF_MEMORY = 8,
  CONVOY_FAILED = 9  ///< Anything else.
} convoy_status;

CONVOY_C_API const char* convoy_version(void);
/// Of this thread's latest call that failed. It lasts until another of its calls fails.
CONVOY_C_API const char* convoy_last_error(void);
/// This, and each call that ends in _free, takes NULL too.
CONVOY_C_API void convoy_free(void* memory);

// Progress, and stopping.

typedef struct convoy_stop convoy_stop;

CONVOY_C_API convoy_status convoy_stop_create(convoy_stop** stop);
/// From any thread, or from a callback. The flag then stays set.
CONVOY_C_API convoy_status convoy_stop_request(convoy_stop* stop);
CONVOY_C_API void convoy_stop_free(convoy_stop* stop);

enum convoy_event {
  CONVOY_EPOCH_BEGAN = 1,
  CONVOY_STEPS_TAKEN = 2,
  CONVOY_EPOCH_ENDED = 3,
  CONVOY_WORK_DONE = 4,  ///< Reading, downloading or predicting. It has `text`, `done` and `total`.
  CONVOY_NOTE = 5        ///< It has `text` alone.
};

typedef struct convoy_progress {
  size_t struct_size;
  int event;  ///< A convoy_event.
  const char* text;
  uint64_t done;   ///< Of an epoch, samples.
  uint64_t total;  ///< 0 while it is not known.
  int64_t epoch;   ///< From 1, over the model's life.
  int64_t step;    ///< Steps taken over the model's life.
  double loss;     ///< This and `accuracy` are means over the epoch so far.
  double accuracy;
  double seconds;
  double learning_rate;
  uint64_t validation_samples;  ///< 0 but at the end of an epoch that was validated.
  double validation_loss;
  double validation_accuracy;
} convoy_progress;

/// Watches a slow call.
typedef struct convoy_control {
  size_t struct_size;
  /// Runs on the calling thread. It may use the model for anything but training it or freeing it.
  void (*on_progress)(const convoy_progress* progress, void* user_data);
  void* user_data;
  int64_t every_steps;  ///< With 0, steps are reported about ten times a second.
  const convoy_stop* stop;
} convoy_control;

// Samples.

enum convoy_type { CONVOY_UINT8 = 1, CONVOY_FLOAT32 = 2, CONVOY_INT32 = 3, CONVOY_INT64 = 4 };

/// A look at the caller's own contiguous arrays. Images go as height, width, channels.
typedef struct convoy_samples {
  size_t struct_size;
  const void* inputs;
  size_t input_count;  ///< Of values, not of samples or bytes.
  int input_type;      ///< CONVOY_UINT8 or CONVOY_FLOAT32.
  const void* labels;  ///< Or targets. Prediction does not read them.
  size_t label_count;
  int label_type;  ///< Any convoy_type.
} convoy_samples;

typedef struct convoy_metrics {
  size_t struct_size;
  double loss;
  double accuracy;
  uint64_t samples;
} convoy_metrics;

typedef struct convoy_sizes {
  size_t struct_size;
  size_t input_size;  ///< Of one sample, in values.
  size_t output_size;
  size_t class_names;  ///< How many there are; perhaps none.
} convoy_sizes;

// Models. Calls on one model from several threads take turns.

typedef struct convoy_model convoy_model;
typedef struct convoy_data convoy_data;

typedef struct convoy_model_options {
  size_t struct_size;
  const char* device;  ///< "auto", "gpu", "cpu" or "reference", each with an optional ":N".
  int threads;         ///< 0 takes the cores that the process may use.
  int require_gpu;     ///< Fail with CONVOY_NO_GPU rather than fall back on the CPU.
  uint64_t seed;
  /// Multiplies every input. With 0, an image must be raw pixels, and is divided by 255.
  float input_scale;
  const char* optimizer;    ///< JSON, such as {"kind": "SGD", "learning_rate": 0.1}. Or else Adam.
  const char* loss;         ///< JSON, such as {"kind": "BinaryCrossentropy"}.
  const char* more;         ///< JSON: frozen layers, class names, metadata and the rest.
  const convoy_data* data;  ///< The model takes its class names and preprocessing.
} convoy_model_options;

/// `architecture` is JSON, as model files hold it.
CONVOY_C_API convoy_status convoy_model_from_json(const char* architecture,
                                                  const convoy_model_options* options,
                                                  convoy_model** model);
/// `name` is "reference", "lenet5", "mlp" or "resnet". `input_shape` is one sample's.
CONVOY_C_API convoy_status convoy_model_from_network(const char* name, const int64_t* input_shape,
                                                     size_t rank, int classes,
                                                     const convoy_model_options* options,
                                                     convoy_model** model);
CONVOY_C_API convoy_status convoy_model_load(const char* path, const convoy_model_options* options,
                                             convoy_model** model);
CONVOY_C_API convoy_status convoy_model_from_bytes(const void* bytes, size_t size,
                                                   const convoy_model_options* options,
                                                   convoy_model** model);
CONVOY_C_API void convoy_model_free(convoy_model* model);

CONVOY_C_API convoy_status convoy_model_sizes(const convoy_model* model, convoy_sizes* sizes);
/// Its layers, weights, classes, settings and device, and why any GPU was skipped.
CONVOY_C_API convoy_status convoy_model_describe(const convoy_model* model, char** json);
/// Checks an architecture, and gives the shapes of its output and its weights.
CONVOY_C_API convoy_status convoy_architecture_describe(const char* architecture, char** json);

typedef struct convoy_fit_options {
  size_t struct_size;
  int epochs;      ///< How many more; by default 1.
  int batch_size;  ///< By default 32.
  int no_shuffle;
  int restart_epoch;  ///< Begin an epoch anew, rather than finish one that was stopped.
  const convoy_samples* validation;
  double validation_split;  ///< With no `validation`, hold out this share of the samples.
} convoy_fit_options;

CONVOY_C_API convoy_status convoy_model_fit(convoy_model* model, const convoy_samples* samples,
                                            const convoy_fit_options* options,
                                            const convoy_control* control);
/// One step. `metrics`, which may be NULL, gets those before the update.
CONVOY_C_API convoy_status convoy_model_train_on_batch(convoy_model* model,
                                                       const convoy_samples* samples,
                                                       convoy_metrics* metrics);
CONVOY_C_API convoy_status convoy_model_evaluate(const convoy_model* model,
                                                 const convoy_samples* samples,
                                                 const convoy_control* control,
                                                 convoy_metrics* metrics);
/// `output_count` must be exactly `output_size` for each sample.
CONVOY_C_API convoy_status convoy_model_predict(const convoy_model* model,
                                                const convoy_samples* samples,
                                                const convoy_control* control, float* outputs,
                                                size_t output_count);
/// Turns rows of outputs into a probability for each class, whether the model ends in a softmax, a
/// single sigmoid (two classes) or logits.
CONVOY_C_API convoy_status convoy_model_class_probabilities(const convoy_model* model,
                                                            const float* outputs,
                                                            size_t output_count,
                                                            float* probabilities, size_t count);

/// `name` is one such as "conv2d.kernel", or NULL for all the weights, one after another in the
/// order of convoy_model_describe. `count` must be exactly their number of values.
CONVOY_C_API convoy_status convoy_model_get_weights(const convoy_model* model, const char* name,
                                                    float* values, size_t count);
CONVOY_C_API convoy_status convoy_model_set_weights(convoy_model* model, const char* name,
                                                    const float* values, size_t count);
// These two keep the optimizer's state.
CONVOY_C_API convoy_status convoy_model_set_learning_rate(convoy_model* model, double rate);
CONVOY_C_API convoy_status convoy_model_set_loss(convoy_model* model, const char* loss);

/// Saved `with_optimizer`, a model trains on exactly as this one would.
CONVOY_C_API convoy_status convoy_model_save(const convoy_model* model, const char* path,
                                             int with_optimizer);
CONVOY_C_API convoy_status convoy_model_to_bytes(const convoy_model* model, int with_optimizer,
                                                 void** bytes, size_t* size);
CONVOY_C_API convoy_status convoy_model_export_onnx(const convoy_model* model, const char* path);

// Predictors run on the calling thread. Any number of threads may call one at once.

typedef struct convoy_predictor convoy_predictor;

/// A is alpha, and X is a byte to ignore.
enum convoy_pixel_format {
  CONVOY_GREY = 1,
  CONVOY_RGB = 2,
  CONVOY_BGR = 3,
  CONVOY_RGBA = 4,
  CONVOY_BGRA = 5,
  CONVOY_RGBX = 6,
  CONVOY_BGRX = 7
};

/// A look at the caller's own picture, of any size, with its top row first.
typedef struct convoy_image {
  size_t struct_size;
  const uint8_t* pixels;
  int height;
  int width;
  size_t stride;  ///< Bytes from the start of one row to the next. 0 if rows are packed.
  int format;     ///< A convoy_pixel_format.
  int invert;     ///< Swaps light and dark.
} convoy_image;

CONVOY_C_API convoy_status convoy_predictor_load(const char* path, convoy_predictor** predictor);
CONVOY_C_API convoy_status convoy_predictor_from_bytes(const void* bytes, size_t size,
                                                       convoy_predictor** predictor);
/// Copies the model's present weights.
CONVOY_C_API convoy_status convoy_predictor_from_model(const convoy_model* model,
                                                       convoy_predictor** predictor);
CONVOY_C_API void convoy_predictor_free(convoy_predictor* predictor);

CONVOY_C_API convoy_status convoy_predictor_sizes(const convoy_predictor* predictor,
                                                  convoy_sizes* sizes);
/// The name lasts as long as the predictor.
CONVOY_C_API convoy_status convoy_predictor_class_name(const convoy_predictor* predictor,
                                                       size_t index, const char** name);
/// Resizes, crops, recolours and scales the picture as the model's training images were.
CONVOY_C_API convoy_status convoy_predictor_predict_image(const convoy_predictor* predictor,
                                                          const convoy_image* image, float* outputs,
                                                          size_t output_count);
CONVOY_C_API convoy_status convoy_predictor_predict(const convoy_predictor* predictor,
                                                    const convoy_samples* samples, float* outputs,
                                                    size_t output_count);

// Data in files. A library that was built with CONVOY_BUILD_DATA off has none of these six.
// `settings` is JSON, or NULL.

/// `source` is a file or a folder, or else the name of a set such as "mnist".
CONVOY_C_API convoy_status convoy_data_load(const char* source, const char* settings,
                                            const convoy_control* control, convoy_data** data);
CONVOY_C_API void convoy_data_free(convoy_data* data);
/// Either result may be NULL. Their arrays last as long as the data, and labels are CONVOY_INT32.
CONVOY_C_API convoy_status convoy_data_samples(const convoy_data* data, convoy_samples* train,
                                               convoy_samples* test);
CONVOY_C_API convoy_status convoy_data_describe(const convoy_data* data, char** json);

/// As `convoy predict` reads images, folders, tables and arrays. `json` names each row of outputs.
CONVOY_C_API convoy_status convoy_model_predict_files(
    const convoy_model* model, const char* const* paths, size_t path_count, const char* settings,
    const convoy_control* control, float** outputs, size_t* output_count, char** json);
/// As `convoy train`, from scratch or on a pretrained network. Of the options it takes the device,
/// threads, `require_gpu` and seed. A stop in the epochs still gives the model, and `json` says so.
CONVOY_C_API convoy_status convoy_train(const char* source, const char* settings,
                                        const convoy_model_options* options,
                                        const convoy_control* control, convoy_model** model,
                                        char** json);

// The GPU.

/// Tries every GPU now. A missing or broken one is no failure: the result says why, and the fix.
CONVOY_C_API convoy_status convoy_diagnose_gpu(char** json);
/// NVIDIA's pip packages are then sought in this site-packages folder before any other Python's.
CONVOY_C_API convoy_status convoy_add_python_site(const char* folder);

// NOLINTEND(modernize-use-using)

#ifdef __cplusplus
}
#endif
