#include <convoy/convoy.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/resize.h"
#include "engine/support/system.h"
#include "models/classifier/network_choice.h"
#include "models/classifier/samples.h"
#include "models/networks/pretrained/tables.h"
#include "tools/cli/data_source.h"
#include "tools/cli/json.h"
#include "tools/cli/measurable_gpu.h"
#include "tools/cli/output_file.h"
#include "tools/cli/process.h"
#include "tools/cli/text.h"

namespace convoy::tools {
namespace {

constexpr int repeats = 5;

/// The speed of one device at one batch size.
struct Cell {
  Device device{};
  std::vector<double> rates{};  ///< Images a second, in ascending order.
  double memory_mib = 0;
  std::optional<Finding> skipped{};

  double median() const { return rates[rates.size() / 2]; }
  double spread() const { return (rates.back() - rates.front()) / median(); }
};

// Each run takes the next images, since the speed depends on the data.
Cell measure(const Architecture& network, const ModelOptions& options, const Dataset& data,
             std::size_t batch, double seconds) {
  const double heap_before = heap_bytes();
  Model model(network, options);
  std::size_t first = 0;
  std::uint64_t device_bytes = 0;
  const Callback note_memory{.on_epoch_end = [&](const Epoch&) {
    device_bytes = std::max(device_bytes, model.device_usage().model_bytes);
  }};
  const auto images_per_second = [&](double wanted_images) {
    const auto steps =
        static_cast<std::size_t>(std::ceil(wanted_images / static_cast<double>(batch)));
    const std::size_t count = std::clamp<std::size_t>(steps, 1, data.size() / batch) * batch;
    if (first + count > data.size()) first = 0;
    const History history = model.fit(classifier::slice_inputs(data, first, count),
                                      std::span(data.labels).subspan(first, count),
                                      {.batch_size = static_cast<int>(batch),
                                       .callbacks = {note_memory},
                                       .stop = stop_on_interrupt().get_token()});
    if (history.stopped) throw Interrupted("bench: stopped");
    first += count;
    return static_cast<double>(count) / history.epochs[0].seconds;
  };

  // The first step sets up, and the next two runs find how many images fill the time.
  double rate = images_per_second(1);
  for (int run = 0; run < 2; ++run) rate = images_per_second(rate * seconds / repeats / 4);
  Cell cell{model.device()};
  for (int run = 0; run < repeats; ++run)
    cell.rates.push_back(images_per_second(rate * seconds / repeats));
  std::sort(cell.rates.begin(), cell.rates.end());
  const double bytes =
      cell.device.is_gpu ? static_cast<double>(device_bytes) : heap_bytes() - heap_before;
  cell.memory_mib = std::max(bytes, 0.0) / (1 << 20);
  return cell;
}

std::string cell_text(const Cell& cell) {
  if (cell.skipped) return fmt::format("{:>12}  {:>6}  {:>7}", "skipped", "", "");
  return fmt::format("{:>12.0f}  {:>5.0f}%  {:>7.1f}", cell.median(), 100 * cell.spread(),
                     cell.memory_mib);
}

OrderedJson cell_json(const Cell& cell) {
  if (cell.skipped) return {{"skipped", *cell.skipped}};
  return {{"device", cell.device.name},     {"kernels", cell.device.kernels},
          {"threads", cell.device.threads}, {"images_per_second", cell.median()},
          {"spread", cell.spread()},        {"runs", cell.rates},
          {"memory_mib", cell.memory_mib}};
}

Cell measure_gpu(const Architecture& network, const ModelOptions& options, const Dataset& data,
                 std::size_t batch, double seconds) {
  try {
    return measure(network, options, data, batch, seconds);
  } catch (const NoGpu& error) {
    return {.skipped = error.diagnosis.cause};
  } catch (const DeviceError& error) {
    return {.skipped = Finding{"device-failed", error.what(), {}, "try a smaller batch"}};
  }
}

struct Workload {
  std::string name;
  Architecture network;
  LoadedData data;
  std::vector<std::size_t> batch_sizes;
};

// The time of such a network does not depend on its weights, so none is downloaded.
Workload pretrained_workload(const Flags& flags, const pretrained::KnownNetwork& known,
                             LoadOptions reading) {
  const Shape shape{224, 224, 3};
  std::size_t images = 256;
  for (const std::size_t batch : flags.batch_sizes) images = std::max(images, batch);
  if (reading.limit == 0) reading.limit = images;
  LoadedData data = read_data(flags, reading);
  const Shape from = std::exchange(data.train.sample_shape, shape);
  const auto* pixels = std::get_if<std::vector<std::uint8_t>>(&data.train.inputs);
  if (pixels == nullptr || from.size() != 3 || (from[2] != 1 && from[2] != 3)) {
    throw InvalidArgument(fmt::format(
        "{} takes 8-bit grey or RGB images, which '{}' does not hold; give other --data, or none",
        known.name, data.source.string()));
  }
  std::vector<std::uint8_t> resized(data.train.size() * element_count(shape));
  for (std::size_t image = 0; image < data.train.size(); ++image) {
    engine::resize(&(*pixels)[image * element_count(from)], from,
                   &resized[image * element_count(shape)], shape);
  }
  data.train.inputs = std::move(resized);
  const auto classes = static_cast<int>(data.class_names.size());
  return {known.name, known.build(shape, classes).architecture, std::move(data), {1, 16, 32}};
}

Workload choose_workload(const Flags& flags) {
  ProgressLine progress(stderr);
  LoadOptions reading = load_options(flags, progress);
  reading.test_limit = 1;
  reading.hold_out = 0;
  if (const auto* known = pretrained::find_network(flags.settings.model.value_or(""))) {
    check_outputs(flags);
    Workload workload = pretrained_workload(flags, *known, reading);
    progress.clear();
    return workload;
  }
  const classifier::NetworkChoice choice({.defaults = classifier::Defaults::reference,
                                          .spell = flags.settings.spell,
                                          .model = flags.settings.model});
  check_outputs(flags, choice.file());
  choice.prepare(reading);
  LoadedData data = read_data(flags, reading);
  progress.clear();
  return {choice.name(), choice.architecture(data), std::move(data), {1, 16, 64, 256, 1024}};
}

}  // namespace

int run_bench(const Flags& flags) {
  std::FILE* const table = flags.json_on_stdout ? stderr : stdout;
  const double seconds = flags.settings.seconds.value_or(2);
  const Workload workload = choose_workload(flags);
  const Architecture& network = workload.network;
  const LoadedData& data = workload.data;
  std::vector<std::size_t> batch_sizes = flags.batch_sizes;
  if (batch_sizes.empty()) {
    batch_sizes = workload.batch_sizes;
    std::erase_if(batch_sizes, [&](std::size_t batch) { return batch > data.train.size(); });
  }
  for (const std::size_t batch : batch_sizes) {
    if (batch <= data.train.size()) continue;
    throw InvalidArgument(
        fmt::format("--batch-sizes got {}, but there are only {} images; give a smaller one", batch,
                    data.train.size()));
  }
  const Diagnosis found = diagnose_gpu({}, flags.options.gpu_kernels);
  const std::optional<Finding> no_gpu = why_no_gpu_to_measure(found);
  // Where both cuDNN and the built-in kernels work, each also gets a row of its own.
  const bool both_kernels = !no_gpu && flags.options.gpu_kernels == GpuKernels::automatic &&
                            diagnose_gpu({}, GpuKernels::cudnn).usable() &&
                            diagnose_gpu({}, GpuKernels::builtin).usable();
  ModelOptions on_cpu = flags.options;
  on_cpu.device = "cpu";
  on_cpu.input_scale = data.input_scale;
  on_cpu.loss = classifier::loss_for(network);
  ModelOptions on_gpu = on_cpu;
  on_gpu.device = "gpu";
  on_gpu.require_gpu = true;

  fmt::print(table, "Training the network '{}' on {}; each figure is the median of {} runs.\n\n",
             printable(workload.name), printable(flags.data.value_or("MNIST")), repeats);
  fmt::print(table,
             "Batch  GPU images/s  spread      MiB  CPU images/s  spread      MiB  GPU/CPU\n");
  OrderedJson rows = OrderedJson::array();
  std::vector<std::string> notes;
  for (const std::size_t batch : batch_sizes) {
    const Cell gpu =
        no_gpu ? Cell{.skipped = no_gpu} : measure_gpu(network, on_gpu, data.train, batch, seconds);
    const Cell cpu = measure(network, on_cpu, data.train, batch, seconds);
    const auto print_row = [&](const Cell& cell, const std::string& remark) {
      fmt::print(table, "{:>5}  {}  {}{}{}\n", batch, cell_text(cell), cell_text(cpu),
                 cell.skipped ? "" : fmt::format("  {:>7.1f}", cell.median() / cpu.median()),
                 remark);
    };
    print_row(gpu, "");
    rows.push_back({{"batch_size", batch}, {"gpu", cell_json(gpu)}, {"cpu", cell_json(cpu)}});
    const auto add_row_for = [&](GpuKernels kernels, const std::string& name) {
      ModelOptions options = on_gpu;
      options.gpu_kernels = kernels;
      const Cell cell = measure_gpu(network, options, data.train, batch, seconds);
      print_row(cell, "  with --gpu-kernels " + name);
      rows.back()["gpu_" + name] = cell_json(cell);
    };
    if (both_kernels) {
      add_row_for(GpuKernels::cudnn, "cudnn");
      add_row_for(GpuKernels::builtin, "builtin");
    }
    for (const std::string& note :
         {gpu.skipped ? fmt::format("GPU skipped: {}", gpu.skipped->summary)
                      : fmt::format("GPU: {} ({})", gpu.device.name, gpu.device.kernels),
          fmt::format("CPU: {} ({}; threads: {})", cpu.device.name, cpu.device.kernels,
                      cpu.device.threads)}) {
      if (std::find(notes.begin(), notes.end(), note) == notes.end()) notes.push_back(note);
    }
  }
  std::fputs("\n", table);
  for (const std::string& note : notes) fmt::print(table, "{}\n", printable(note));

  const std::string json = to_text({{"convoy", version()},
                                    {"model", workload.name},
                                    {"data", data.source.string()},
                                    {"rows", rows}});
  write_record(flags, json);
  if (flags.json_on_stdout) fmt::print("{}", json);
  return exit_done;
}

}  // namespace convoy::tools
