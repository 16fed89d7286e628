#pragma once

// Everything needed to build, train and use a model. Readers and downloads are in <convoy/data.h>,
// and what a new backend implements is in <convoy/backend.h>.

#include <convoy/architecture.h>
#include <convoy/byte_view.h>
#include <convoy/dataset.h>
#include <convoy/device.h>
#include <convoy/error.h>
#include <convoy/export.h>
#include <convoy/image_view.h>
#include <convoy/job.h>
#include <convoy/layers.h>
#include <convoy/log.h>
#include <convoy/model.h>
#include <convoy/networks.h>
#include <convoy/optimizers.h>
#include <convoy/predictor.h>
#include <convoy/tensor.h>
#include <convoy/training.h>

namespace convoy {

/// "MAJOR.MINOR.PATCH".
CONVOY_API const char* version();

}  // namespace convoy
