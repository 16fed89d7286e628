// Any bytes must be read or refused, as a model, a checkpoint, weights and an architecture.

#include <cstdlib>
#include <cstring>
#include <sstream>

#include "engine/support/log.h"
#include "models/io/model_format.h"
#include "models/io/onnx.h"
#include "models/io/run_format.h"

namespace {

using namespace convoy;
using namespace convoy::models;

TensorFile from_bytes(const std::string& bytes) {
  std::istringstream input(bytes);
  return read_safetensors(input, bytes.size(), "input");
}

void use_file(const std::string& bytes) {
  TensorFile file = from_bytes(bytes);
  if (from_bytes(encode_safetensors(file)).tensors != file.tensors) std::abort();
  // With a right checksum, or no change would reach the readers behind it.
  file = from_bytes(encode_with_checksum(file));
  const StoredModel model = read_model(file);
  const Graph& graph = model.network.graph;
  encode_onnx(model.network, model.parameters, labelling_metadata(model.description));
  if (!match_weights(file, model.description, graph, {}).left.empty()) std::abort();
  read_training(file, model);
  const StoredRun run = read_run(file, model);
  run_differences(model, run.log, {Architecture({4}, {Dense{.units = 2}})}, graph,
                  run_settings(graph, {}, nullptr, {}, {}, {}));
}

// With the header's length put right, so that a change may make the header longer or shorter.
void use_mended_file(const std::string& bytes) {
  const std::size_t last_tensor = bytes.rfind("]}}");
  if (last_tensor == std::string::npos || last_tensor < 8) return;
  const std::uint64_t length =
      std::min(bytes.find_first_not_of(' ', last_tensor + 3), bytes.size()) - 8;
  std::string mended = bytes;
  std::memcpy(mended.data(), &length, sizeof length);
  if (mended != bytes) use_file(mended);
}

void use_weights(const std::string& bytes) {
  const Description description{Architecture({2}, {Dense{.units = 2}})};
  match_weights(from_bytes(bytes), description,
                engine::lay_out_network(description.architecture, {}).graph, {true});
}

void use_architecture(const std::string& text) {
  const Architecture architecture = Architecture::from_json(text);
  const std::string written = architecture.to_json();
  if (Architecture::from_json(written).to_json() != written) std::abort();
  engine::summarize(engine::lay_out_network(architecture, {}));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  set_log_level(LogLevel::off);
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  for (const auto use : {use_file, use_mended_file, use_weights, use_architecture}) {
    try {
      use(bytes);
    } catch (const Error&) {
    }
  }
  return 0;
}
