#pragma once

// What a layer means. Each file in layers/ turns public option structs into this.

#include <convoy/architecture.h>
#include <convoy/graph.h>
#include <convoy/layers.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace convoy::engine {

/// Backends index a sample's values and the parameters with 32-bit integers.
inline constexpr double most_values = 2147483647;
/// In floating point, so that no size can overflow it.
double value_count(const Shape& shape);

struct WeightDefinition {
  std::string name;  ///< "kernel".
  Shape shape;
  float initial_bound = 0;  ///< It starts within this of `initial_mean`.
  float initial_mean = 0;
  SlotRole role = SlotRole::trained;
  bool starts_normal = false;  ///< Rather than uniform. The bound is then two deviations.
  double l2 = 0;
};

/// A layer once its input is known. With no kind of operation it passes its input on.
struct Lowered {
  Operation operation;
  Shape shape;
  std::vector<WeightDefinition> weights{};
  bool measured = false;  ///< A BatchNorm whose statistics `fit` measures.
};

/// The input that a layer is being fitted to.
struct LayerInput {
  Shape shape;
  std::string layer;                 ///< "Conv2D 'conv2d_2'".
  std::string source;                ///< "from 'max_pooling2d_1'".
  bool is_the_image = false;         ///< The model's input, at most rescaled, shifted and flipped.
  std::vector<LayerInput> others{};  ///< The layer's further inputs.

  /// "its 2x2x64 input (from 'max_pooling2d_1')".
  std::string description() const;
  [[noreturn]] void refuse(const std::string& problem) const;
  void require_positive(const std::string& option, std::int64_t value) const;
  /// At least 0 and below 1.
  void require_fraction(const std::string& option, double value) const;
  void require_image() const;
};

/// An option that files hold only when it is used, so that earlier releases open the others.
template <class Value>
struct IfUsed {
  Value* value;
};

/// A layer's options, under the names that model files give them.
using Field =
    std::variant<int*, double*, bool*, Size2D*, Padding*, Activation*, Fill*, std::string*, Sides*,
                 std::vector<float>*, std::vector<int>*, std::optional<double>*, IfUsed<double>,
                 IfUsed<bool>, IfUsed<Initializer>>;
using Fields = std::vector<std::pair<const char*, Field>>;
using FieldVisitor = std::function<void(const Fields&)>;

/// Shows the field's value, unless it has none or is not used.
template <class Visit>
void visit_if_set(const Field& field, const Visit& visit) {
  std::visit(
      [&]<class Place>(Place place) {
        if constexpr (std::is_same_v<Place, std::optional<double>*>) {
          if (*place) visit(**place);
        } else if constexpr (std::is_pointer_v<Place>) {
          visit(*place);
        } else if (*place.value != std::remove_pointer_t<decltype(place.value)>{}) {
          visit(*place.value);
        }
      },
      field);
}

}  // namespace convoy::engine

struct convoy::Layer::Definition {
  std::string kind;
  std::string default_name;
  /// Checks the options and infers the shapes. Empty for a layer that is only its activation.
  std::function<engine::Lowered(const engine::LayerInput&)> lower{};
  Activation activation = Activation::linear;
  std::size_t input_count = 1;
  std::string name{};
  /// Shows a copy of the options to the visitor, and gives the layer that they then describe.
  std::function<Layer(const engine::FieldVisitor&)> edit{};

  static const Definition& of(const Layer& layer) { return *layer.definition_; }
  Layer to_layer() && { return Layer(std::make_shared<const Definition>(std::move(*this))); }
};

namespace convoy::engine {

/// Completes a definition from a layer's options. `fields_of` lists all but the name.
template <class Options>
std::shared_ptr<const Layer::Definition> define_layer(
    Layer::Definition definition, const Options& options,
    std::type_identity_t<Fields (*)(Options&)> fields_of = nullptr) {
  definition.name = options.name;
  definition.edit = [options, fields_of](const FieldVisitor& visit) {
    Options copy = options;
    Fields fields = fields_of == nullptr ? Fields{} : fields_of(copy);
    fields.emplace(fields.begin(), "name", &copy.name);
    visit(fields);
    return Layer(copy);
  };
  return std::make_shared<const Layer::Definition>(std::move(definition));
}

/// The architecture that applies a layer to the ends of several branches.
Architecture join_branches(const std::vector<Architecture>& branches, const Layer& layer);

// One of each, with default options, so that files can name them.
std::vector<Layer> merge_layers();
std::vector<Layer> activation_layers();
/// In the order of the enumeration Activation.
std::vector<std::string> activation_names();

/// The node for any activation but `linear`, which has none.
Operation activation_operation(Activation activation);

/// A kernel whose last two axes are inputs and outputs, and a zero bias unless `biases` is 0.
std::vector<WeightDefinition> kernel_and_bias(const LayerInput& input, const Shape& kernel,
                                              std::int64_t biases, Initializer initializer,
                                              double l2);

/// Adds the fields that every layer with a kernel ends with.
template <class Options>
Fields with_kernel_fields(Fields fields, Options& options) {
  fields.insert(fields.end(), {{"activation", &options.activation},
                               {"use_bias", &options.use_bias},
                               {"initializer", IfUsed<Initializer>{&options.initializer}},
                               {"l2", IfUsed<double>{&options.l2}}});
  return fields;
}

/// Slides a window over an image: gives the geometry's attributes, and keeps the channel count.
Lowered slide_window(const LayerInput& input, const std::string& kind, const char* window_name,
                     Size2D window, Size2D stride, Padding padding);

}  // namespace convoy::engine
