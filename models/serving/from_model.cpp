// Apart from predictor.cpp, so that a program that has no Model links no training and no GPU code.

#include "models/model_state.h"
#include "models/serving/predictor_state.h"

namespace convoy {

Predictor::Predictor(const Model& model, const PredictorOptions& options) {
  Model::State& source = model.state();
  const auto lock = source.lock();
  models::StoredModel copy{source.description, source.network, source.program->read_parameters()};
  if (!engine::all_finite(copy.parameters)) {
    throw Diverged(
        "Predictor: training diverged, and a weight is NaN or infinite; start again with a lower "
        "learning rate");
  }
  state_ = std::make_shared<State>(std::move(copy), options, source.placement.options.cpu_kernels);
}

}  // namespace convoy
