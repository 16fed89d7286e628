// A backend against the reference. Gradients are compared raw, since Adam hides a wrong scale.

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "tests/conformance/compare.h"
#include "tests/conformance/targets.h"

namespace convoy::test {
namespace {

class AgainstReference : public OnTarget {
 protected:
  struct SolvedCase {
    explicit SolvedCase(const Case& source)
        : problem(source), expected(answers_of(*problem.compile("reference"), problem)) {}

    Problem problem;
    Answers expected;
  };

  static void expect_match(const Case& source) {
    // The reference solves each case once, for all targets.
    static std::map<std::pair<std::string, std::size_t>, SolvedCase> solved;
    const auto& [problem, expected] =
        solved.try_emplace({source.name, source.samples}, source).first->second;
    const auto program = source.optional ? compile_optional(problem) : compile(problem);
    if (program) expect_answers(*program, problem, expected);
  }

  // Three steps, with a short last batch and changing rates.
  static void expect_same_steps(Program& program, const Problem& problem) {
    SCOPED_TRACE(testing::PrintToString(problem.graph.optimizer.attributes));
    const std::vector<std::uint32_t> order = problem.order();
    const std::vector<float> rates{0.01F, 0.002F, 0.02F};
    const auto train = [&](Program& one) {
      return one.train(*one.bind(problem.data()), {order, order.size() * 4 / 9, 5, rates});
    };
    const auto movement = [&](Program& one) {
      std::vector<float> moved = one.read_state().parameters;
      for (std::size_t i = 0; i < moved.size(); ++i) moved[i] -= problem.state.parameters[i];
      return moved;
    };
    const auto reference = problem.compile("reference");
    const std::vector<Totals> actual = train(program);
    const std::vector<Totals> expected = train(*reference);

    ASSERT_EQ(actual.size(), 3);
    for (std::size_t step = 0; step < 3; ++step) expect_totals_near(actual[step], expected[step]);
    expect_slots_near(problem.graph, movement(program), movement(*reference));
    ASSERT_EQ(program.read_state().optimizer.size(), problem.graph.optimizer_buffers);
    for (std::size_t buffer = 0; buffer < problem.graph.optimizer_buffers; ++buffer) {
      expect_slots_near(problem.graph, program.read_state().optimizer[buffer],
                        reference->read_state().optimizer[buffer]);
    }
  }
};

// Otherwise a case would be taken for another that is already solved, and never run.
TEST(Cases, DifferInNameOrSampleCount) {
  std::set<std::pair<std::string, std::size_t>> seen;
  for (const std::vector<Case>& cases : {named_cases(), further_cases()}) {
    for (const Case& source : cases) {
      EXPECT_TRUE(seen.emplace(source.name, source.samples).second) << source.name;
    }
  }
}

TEST_P(AgainstReference, EveryLayerOptionAndFusion) {
  for (const Case& source : named_cases()) {
    if (!source.optional) expect_match(source);
  }
}

TEST_P(AgainstReference, FurtherLayersLossesAndBranches) {
  for (const Case& source : named_cases()) {
    if (source.optional) expect_match(source);
  }
  for (const Case& source : further_cases()) expect_match(source);
}

TEST_P(AgainstReference, RandomNetworks) {
  for (std::uint64_t seed = 1; seed <= 40 && !HasFailure(); ++seed) expect_match(random_case(seed));
}

TEST_P(AgainstReference, RandomBranchedNetworks) {
  for (std::uint64_t seed = 1; seed <= 15 && !HasFailure(); ++seed) {
    expect_match(random_further_case(seed));
  }
}

TEST_P(AgainstReference, RandomPadding) {
  for (std::uint64_t seed = 1; seed <= 30 && !HasFailure(); ++seed) {
    expect_match(random_padded_case(seed));
  }
}

TEST_P(AgainstReference, StepsWithAShortLastBatchAndChangingRates) {
  // A large epsilon keeps the update sensitive to the gradient's scale.
  const Problem problem(small_cnn(45), Adam{.beta_1 = 0.8, .beta_2 = 0.95, .epsilon = 0.01});
  expect_same_steps(*compile(problem), problem);
}

TEST_P(AgainstReference, StepsOfAResidualNetworkWithFreshDraws) {
  const Problem problem(small_residual(18), AdamW{.weight_decay = 0.5, .epsilon = 0.01});
  if (const auto program = compile_optional(problem)) expect_same_steps(*program, problem);
}

TEST_P(AgainstReference, StepsOfRmspropKeepTheSquaresBeforeTheVelocities) {
  const Problem problem(small_cnn(45), RMSprop{.momentum = 0.5, .epsilon = 0.01});
  if (const auto program = compile_optional(problem)) expect_same_steps(*program, problem);
}

TEST_P(AgainstReference, EveryOptimizerOnGivenGradients) {
  const std::vector<Optimizer> optimizers{
      SGD{},
      SGD{.momentum = 0.9, .clip = {.value = 0.01}},
      SGD{.momentum = 0.7, .nesterov = true, .weight_decay = 0.1, .clip = {.norm = 0.2}},
      SGD{.clip = {.global_norm = 0.1}},
      SGD{.clip = {.global_norm = 1e6}},
      AdamW{.weight_decay = 0.3, .epsilon = 0.01, .clip = {.global_norm = 0.5}},
      Adam{.epsilon = 0.01, .clip = {.norm = 0.1}},
      RMSprop{.epsilon = 0.01},
      RMSprop{.rho = 0.7,
              .momentum = 0.8,
              .epsilon = 0.01,
              .weight_decay = 0.1,
              .clip = {.norm = 0.2}}};
  const Problem first(small_residual(5));
  std::vector<float> gradients = gradient_of(*first.compile("reference"), first).values;
  // A frozen slot must stay, and count toward no norm, whatever it is given.
  std::replace(gradients.begin(), gradients.end(), 0.0F, 0.5F);
  for (const Optimizer& optimizer : optimizers) {
    const Problem problem(small_residual(5), optimizer);
    SCOPED_TRACE(testing::PrintToString(problem.graph.optimizer.attributes));
    const auto moved_by = [&](Program& program) {
      for (const int step : {2, 3}) program.apply(gradients, step, 0.5F);
      std::vector<float> moved = program.read_state().parameters;
      for (std::size_t i = 0; i < moved.size(); ++i) moved[i] -= problem.state.parameters[i];
      return moved;
    };
    if (const auto program = compile_optional(problem)) {
      expect_slots_near(problem.graph, moved_by(*program), moved_by(*problem.compile("reference")));
    }
  }
}

TEST_P(AgainstReference, AShareDrawsByItsPlaceAndNormalisesWithinItself) {
  const Problem problem(small_residual(9));
  const auto of_share = [&](Program& program) {
    std::vector<float> values(problem.graph.parameter_count);
    program.gradients(*program.bind(problem.data()), {problem.order(), 70'000, 80'000, 123'456},
                      values);
    return values;
  };
  if (const auto program = compile_optional(problem)) {
    expect_slots_near(problem.graph, of_share(*program), of_share(*problem.compile("reference")));
  }
}

TEST_P(AgainstReference, OneProgramAtManyBatchSizesAndWeights) {
  const auto program = compile(Problem(small_cnn(1)));
  for (const std::size_t samples : {9, 1, 70, 2, 9}) {
    Case source = small_cnn(samples);
    source.seed = samples;
    const Problem problem(source);
    program->write_state(problem.state);
    expect_matches_reference(*program, problem);
  }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(AgainstReference);
INSTANTIATE_TEST_SUITE_P(Conformance, AgainstReference, testing::ValuesIn(compared_targets()),
                         target_name);

}  // namespace
}  // namespace convoy::test
