#include "bindings/c/reports.h"

#include <convoy/classifier.h>

#include "backends/loader/search/places.h"
#include "bindings/c/settings.h"
#include "engine/losses.h"
#include "engine/network.h"
#include "models/io/model_format.h"
#include "models/io/preprocessing_json.h"

namespace convoy::c {
namespace {

// A squared error suits any last layer.
engine::Network network_of(const Architecture& architecture) {
  return engine::lay_out_network(architecture, {.loss = MeanSquaredError{}});
}

Json network_json(const Architecture& architecture) {
  const engine::Network network = network_of(architecture);
  Json json{{"input_shape", network.input_shape()},
            {"output_shape", network.output_shape()},
            {"layers", Json::array()},
            {"weights", Json::array()}};
  for (const engine::LayerRecord& layer : network.layers) {
    json["layers"].push_back({{"name", layer.name}, {"shape", layer.shape}});
  }
  for (const ParameterSlot& slot : engine::parameter_slots(network.graph)) {
    json["weights"].push_back({{"name", slot.name}, {"shape", slot.shape}});
  }
  return json;
}

Json device_json(const Device& device) {
  return {{"backend", device.backend}, {"index", device.index},   {"name", device.name},
          {"kernels", device.kernels}, {"is_gpu", device.is_gpu}, {"threads", device.threads},
          {"details", device.details}};
}

Json finding_json(const Finding& finding) {
  return {{"code", finding.code},
          {"summary", finding.summary},
          {"evidence", finding.evidence},
          {"fix", finding.fix}};
}

Json diagnosis_json(const Diagnosis& diagnosis) {
  Json json{{"usable", diagnosis.usable()},
            {"cause", diagnosis.cause ? finding_json(*diagnosis.cause) : Json()},
            {"findings", Json::array()},
            {"devices", Json::array()},
            {"checks", Json::array()},
            {"text", describe(diagnosis)}};
  for (const Finding& finding : diagnosis.findings)
    json["findings"].push_back(finding_json(finding));
  for (const Device& device : diagnosis.devices) json["devices"].push_back(device_json(device));
  for (const Check& check : diagnosis.checks) {
    const Json passed =
        check.state == Check::State::not_tried ? Json() : Json(check.state == Check::State::passed);
    json["checks"].push_back({{"name", check.name}, {"passed", passed}, {"detail", check.detail}});
  }
  return json;
}

Json model_json(const Model& model) {
  Json json = network_json(model.architecture());
  const Operation loss = engine::loss_operation(model.loss(), element_count(model.output_shape()));
  json.update({{"architecture", Json::parse(model.architecture().to_json())},
               {"summary", model.summary()},
               {"classes", class_count(model)},
               {"class_names", model.class_names()},
               {"metadata", model.metadata()},
               {"input_scale", model.input_scale()},
               {"preprocessing", models::preprocessing_json(model.preprocessing())},
               {"loss", models::operation_json(loss)},
               {"learning_rate", model.learning_rate()},
               {"step", model.step()},
               {"device", device_json(model.device())},
               {"device_text", device_text(model)},
               {"diagnosis", diagnosis_json(model.diagnosis())}});
  return json;
}

}  // namespace

std::vector<ParameterSlot> slots_of(const Model& model) {
  return engine::parameter_slots(network_of(model.architecture()).graph);
}

std::string device_text(const Model& model) {
  const Device& device = model.device();
  const Diagnosis& diagnosis = model.diagnosis();
  if (device.is_gpu) {
    return fmt::format(
        "Running on GPU {}, {} ({}).{}", device.index, device.name, device.kernels,
        diagnosis.findings.empty() ? "" : "\nNote: " + diagnosis.findings[0].summary);
  }
  return fmt::format("Running on the {} ({}, {}).{}",
                     device.backend == "cpu" ? "CPU" : device.backend + " backend", device.kernels,
                     counted(device.threads, "thread"),
                     diagnosis.cause ? " GPU skipped: " + diagnosis.cause->summary : "");
}

}  // namespace convoy::c

using namespace convoy;
using namespace convoy::c;

convoy_status convoy_model_describe(const convoy_model* model, char** json) {
  return guarded([&] {
    char*& result = cleared(json, "json");
    result = json_for_caller(model_json(required(model, "model")->model)).release();
  });
}

convoy_status convoy_architecture_describe(const char* architecture, char** json) {
  return guarded([&] {
    char*& result = cleared(json, "json");
    const Architecture parsed = Architecture::from_json(required(architecture, "architecture"));
    result = json_for_caller(network_json(parsed)).release();
  });
}

convoy_status convoy_diagnose_gpu(char** json) {
  return guarded([&] {
    char*& result = cleared(json, "json");
    GpuSearchOptions search = gpu_search();
    search.recheck = true;
    result = json_for_caller(diagnosis_json(diagnose_gpu(search))).release();
  });
}

convoy_status convoy_add_python_site(const char* folder) {
  return guarded([&] {
    const fs::path site = path_of(folder, "folder");
    if (!site.is_absolute()) {
      throw InvalidArgument(fmt::format("`folder` is '{}'; give its absolute path", folder));
    }
    loader::add_running_python_site(site);
  });
}
