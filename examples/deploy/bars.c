// Trains on pictures of a bar, lying or upright, and then classifies a frame of another size.

#include <convoy/c_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 12, COUNT = 240, HEIGHT = 48, WIDTH = 64 };

static void check(convoy_status status) {
  if (status == CONVOY_OK) return;
  fprintf(stderr, "%s\n", convoy_last_error());
  exit(1);
}

static void print_epoch(const convoy_progress* progress, void* stream) {
  if (progress->event != CONVOY_EPOCH_ENDED) return;
  fprintf(stream, "Epoch %d: loss %.3f\n", (int)progress->epoch, progress->loss);
}

// Gives the trained model's bytes, to pass to convoy_free.
static void* train(size_t* size) {
  static uint8_t pixels[COUNT][SIDE][SIDE];
  uint8_t labels[COUNT];
  for (int sample = 0; sample < COUNT; ++sample) {
    const int place = 1 + sample / 2 % (SIDE - 2);
    labels[sample] = sample % 2;
    for (int along = 0; along < SIDE; ++along) {
      pixels[sample][labels[sample] ? along : place][labels[sample] ? place : along] = 255;
    }
  }
  const convoy_samples samples = {sizeof samples, pixels, sizeof pixels, CONVOY_UINT8,
                                  labels,         COUNT,  CONVOY_UINT8};
  const convoy_model_options options = {.struct_size = sizeof options,
                                        .device = "cpu",
                                        .more = "{\"class_names\": [\"lying\", \"upright\"]}"};
  const convoy_fit_options fit = {.struct_size = sizeof fit, .epochs = 5};
  const convoy_control control = {
      .struct_size = sizeof control, .on_progress = print_epoch, .user_data = stdout};
  const int64_t shape[] = {SIDE, SIDE, 1};

  convoy_model* model = NULL;
  void* bytes = NULL;
  check(convoy_model_from_network("reference", shape, 3, 2, &options, &model));
  check(convoy_model_fit(model, &samples, &fit, &control));
  check(convoy_model_to_bytes(model, 0, &bytes, size));
  convoy_model_free(model);
  return bytes;
}

int main(void) {
  size_t size = 0;
  unsigned char* bytes = train(&size);
  convoy_predictor* predictor = NULL;
  check(convoy_predictor_from_bytes(bytes, size, &predictor));

  static uint8_t frame[HEIGHT][WIDTH][3];
  for (int y = 0; y < HEIGHT; ++y) {
    for (int x = 21; x < 27; ++x) frame[y][x][0] = frame[y][x][1] = frame[y][x][2] = 255;
  }
  const convoy_image image = {.struct_size = sizeof image,
                              .pixels = &frame[0][0][0],
                              .height = HEIGHT,
                              .width = WIDTH,
                              .format = CONVOY_BGR};
  float probabilities[2];
  const char* name = NULL;
  check(convoy_predictor_predict_image(predictor, &image, probabilities, 2));
  const size_t best = probabilities[1] > probabilities[0];
  check(convoy_predictor_class_name(predictor, best, &name));
  printf("The bar is %s (%.0f%%)\n", name, 100 * probabilities[best]);
  convoy_predictor_free(predictor);

  // A damaged copy is an error, never a wrong answer.
  const convoy_status cut = convoy_predictor_from_bytes(bytes, size - 1, &predictor);
  bytes[size - 1] ^= 1;
  const convoy_status altered = convoy_predictor_from_bytes(bytes, size, &predictor);
  convoy_free(bytes);
  return best == 1 && cut == CONVOY_FILE_ERROR && altered == CONVOY_FILE_ERROR ? 0 : 1;
}
