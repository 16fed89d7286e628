#pragma once

#include <convoy/export.h>
#include <convoy/layers.h>
#include <convoy/tensor.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace convoy {

/// One layer as plain data, to read or to edit. Its kind and fields have their struct's names.
struct LayerSpec {
  using Value = std::variant<int, double, bool, std::string, Size2D, Padding, Activation, Fill,
                             Sides, std::vector<float>, Initializer, std::vector<int>>;

  std::string kind{};  ///< "Conv2D", "Add".
  std::string name{};  ///< An empty one gives the default.
  /// The names of the layers that it reads, or "input". Empty if it reads only the one before it.
  std::vector<std::string> inputs{};
  std::map<std::string, Value> fields{};  ///< A field that is left out has its default.
};

/// An input and the layers that lead from it to one output. It never changes, so one can be
/// extended twice and the branches joined:
///
///     x = add(x, x.then({Conv2D{...}, BatchNorm{}})).then({ReLU{}});
///
/// Shapes are checked when a Model is made of it.
class CONVOY_API Architecture {
 public:
  /// `input_shape` is one sample's, without a batch axis.
  explicit Architecture(const Shape& input_shape, const std::vector<Layer>& layers = {});

  [[nodiscard]] Architecture then(const std::vector<Layer>& layers) const;
  /// As far as that layer, with the names that it has here: to put a new head on.
  [[nodiscard]] Architecture up_to(const std::string& layer) const;
  const Shape& input_shape() const;

  /// Each layer after those that it reads, with its name and every field that has a value.
  std::vector<LayerSpec> layers() const;
  /// Ends in the last of these. Throws InvalidArgument, naming the layer and the field.
  static Architecture from_layers(const Shape& input_shape, const std::vector<LayerSpec>& layers);

  /// As model files hold it. `from_json` throws InvalidArgument, naming the layer and the field.
  std::string to_json() const;
  static Architecture from_json(std::string_view json);

  struct Step;  ///< Opaque outside the library.

 private:
  explicit Architecture(std::shared_ptr<const Step> last);

  std::shared_ptr<const Step> last_;
};

/// Keras's Add layer: the sum of two branches of one shape, grown from the same input.
[[nodiscard]] CONVOY_API Architecture add(const Architecture& first, const Architecture& second,
                                          const std::string& name = {});

/// Keras's Multiply layer. The branches have one shape, or one is an image and the other has a
/// factor for each of its channels, as a vector or as a 1x1 image.
[[nodiscard]] CONVOY_API Architecture multiply(const Architecture& first,
                                               const Architecture& second,
                                               const std::string& name = {});

}  // namespace convoy
