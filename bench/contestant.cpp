// Convoy's side of compare.py. Like each script in peers/, it sets up and prints "ready"; then for
// each line that it reads it does the task once, and prints the seconds taken.

#include <convoy/data.h>
#include <convoy/pretrained.h>
#include <convoy/transfer.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>

#include "bench/workloads.h"

namespace convoy::bench {
namespace {

constexpr const char* usage =
    "usage: convoy-contestant auto|onednn|bfloat16 train|predict|predict-one|transfer NETWORK DATA "
    "IMAGES BATCH THREADS";

void time_on_request(const std::string& description, const std::function<void()>& task) {
  std::cout << "ready " << description << std::endl;
  for (std::string line; std::getline(std::cin, line);) {
    const auto start = std::chrono::steady_clock::now();
    task();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::cout << elapsed.count() << std::endl;
  }
}

void serve(const std::vector<std::string>& words) {
  if (words.size() != 7) throw InvalidArgument(usage);
  const std::string& task = words[1];
  const std::string& network = words[2];
  const ModelOptions options{
      .device = "cpu",
      .threads = std::stoi(words[6]),
      .fast_math = words[0] == "bfloat16",
      .cpu_kernels = words[0] == "onednn" ? CpuKernels::onednn : CpuKernels::automatic};
  if (task == "transfer") {
    return time_on_request("Convoy", [&] {
      const TransferLearning transfer(load_pretrained(network), words[3], {options});
      transfer.test_scores();
      transfer.model().save("transfer.safetensors");
    });
  }

  const Dataset data = load_data(words[3], {.limit = std::stoul(words[4]), .test_limit = 1}).train;
  const bool is_pretrained = std::ranges::count(pretrained_names(), network) > 0;
  Model model = is_pretrained ? load_pretrained(network).model(options)
                              : Model(network_named(network, data.sample_shape), options);
  const int batch = std::stoi(words[5]);
  const auto run = [&](std::size_t images) {
    if (task == "train" && is_pretrained) {
      // A few steps are no epoch, so they leave out what `fit` does at the end of one.
      for (std::size_t first = 0; first < images; first += batch)
        model.train_on_batch(slice(data, first, std::min<std::size_t>(batch, images - first)));
    } else if (task == "train") {
      model.fit(slice(data, 0, images), {.batch_size = batch});
    } else if (task == "predict") {
      model.predict(slice(data, 0, images).inputs);
    } else if (task == "predict-one") {
      for (std::size_t i = 0; i < images; ++i) model.predict(slice(data, i, 1).inputs);
    } else {
      throw InvalidArgument(usage);
    }
  };
  run(std::min<std::size_t>(batch, data.size()));  // As for the peers, setting up is not timed.
  time_on_request(model.device().kernels, [&] { run(data.size()); });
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
