// A host with no C run-time and no UTF-8 manifest, for a compiler that targets Microsoft's ABI. It
// exits with the number of the step that failed.

#include <convoy/c_api.h>

__declspec(dllimport) void ExitProcess(unsigned code);
__declspec(dllimport) void* CreateThread(void* security, size_t stack, unsigned (*run)(void*),
                                         void* argument, unsigned flags, unsigned* id);
__declspec(dllimport) unsigned WaitForSingleObject(void* handle, unsigned milliseconds);

int _fltused;  // Microsoft's run-time would define it.

static void require(int holds, unsigned step) {
  if (!holds) ExitProcess(step);
}

static unsigned predict(void* predictor) {
  static const uint8_t pixels[40 * 30] = {255};
  static const convoy_image image = {sizeof image, pixels, 30, 40, 0, CONVOY_GREY, 0};
  float out[2];
  require(convoy_predictor_predict_image(predictor, &image, out, 2) == CONVOY_OK, 4);
  require(out[0] + out[1] > 0.999F && out[0] + out[1] < 1.001F, 5);
  require(convoy_predictor_predict_image(predictor, &image, out, 1) == CONVOY_INVALID_ARGUMENT, 6);
  require(convoy_last_error()[0] == 'p', 7);
  return 0;
}

void start(void) {
  static const int64_t shape[] = {12, 12, 1};
  const char* path = "модель 模型.safetensors";
  convoy_model* model;
  convoy_predictor* predictor;
  require(convoy_model_from_network("reference", shape, 3, 2, NULL, &model) == CONVOY_OK, 1);
  require(convoy_model_save(model, path, 0) == CONVOY_OK, 2);
  require(convoy_predictor_load(path, &predictor) == CONVOY_OK, 3);
  // Threads that the library did not start, which end before the predictor does.
  for (int thread = 0; thread < 20; ++thread) {
    require(WaitForSingleObject(CreateThread(NULL, 0, predict, predictor, 0, NULL), 60000) == 0, 8);
  }
  predict(predictor);
  convoy_predictor_free(predictor);
  convoy_model_free(model);
  ExitProcess(0);
}
