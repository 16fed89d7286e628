// Convoy's side of serving.py. It writes the model as ONNX, and prints its answer for the first
// frame. Then for each line "THREADS CALLS" it makes that many calls on each thread, and prints the
// seconds taken.

#include <barrier>
#include <chrono>
#include <fstream>
#include <iostream>
#include <thread>

#include "bench/workloads.h"

namespace convoy::bench {
namespace {

constexpr int height = 480;
constexpr int width = 640;
constexpr std::size_t frame_bytes = std::size_t{3} * height * width;

Model model_named(const std::string& name) {
  const ModelOptions options{.device = "cpu", .threads = 1};
  if (name == "empty") return Model({1, 1, 3}, {Flatten{}}, options);
  if (name == "reference") return Model(network_named(name, {28, 28, 1}), options);
  if (name == "six-conv") return Model(network_named(name, {32, 32, 3}), options);
  return Model::load(name, options);
}

void serve(const std::vector<std::string>& words) {
  if (words.size() != 3) {
    throw InvalidArgument("usage: convoy-serving reference|six-conv|MODEL BGR_FRAMES OUT.onnx");
  }
  std::ifstream file(words[1], std::ios::binary);
  const std::vector<std::uint8_t> frames(std::istreambuf_iterator<char>(file), {});
  if (frames.size() < frame_bytes) throw InvalidArgument(words[1] + " holds no 640x480 frame");
  const Model model = model_named(words[0]);
  model.export_onnx(words[2]);
  const Predictor predictor(model, {.keep_logits = true});  // As in ONNX.
  const auto classify = [&](std::size_t call, std::span<float> answer) {
    const std::uint8_t* pixels = &frames[call % (frames.size() / frame_bytes) * frame_bytes];
    predictor.predict(
        {.pixels = pixels, .height = height, .width = width, .format = PixelFormat::bgr}, answer);
  };
  std::vector<float> first(predictor.output_size());
  classify(0, first);
  std::cout << model.device().kernels << '\n';
  for (const float value : first) std::cout << value << ' ';
  std::cout << std::endl;

  for (std::ptrdiff_t count = 0, calls = 0; std::cin >> count >> calls;) {
    std::chrono::steady_clock::time_point start;
    std::barrier warm(count, [&]() noexcept { start = std::chrono::steady_clock::now(); });
    std::vector<std::jthread> threads(count);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        std::vector<float> answer(predictor.output_size());
        classify(0, answer);
        warm.arrive_and_wait();
        for (std::ptrdiff_t call = 0; call < calls; ++call) classify(call, answer);
      });
    }
    threads.clear();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::cout << elapsed.count() << std::endl;
  }
}

}  // namespace
}  // namespace convoy::bench

int main(int argc, char** argv) {
  try {
    convoy::bench::serve({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
