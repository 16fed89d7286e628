#include "tests/backends/loader/stage.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "backends/cuda/trial.h"
#include "backends/loader/loader.h"
#include "engine/support/text.h"

namespace convoy::test {
namespace {

namespace fs = std::filesystem;

std::string encode_search(const loader::Search& search, const loader::Host& host) {
  std::vector<std::string> lines;
  const auto add = [&](const std::vector<std::string>& fields) {
    lines.push_back(join(fields, "\t"));
  };
  const Diagnosis& diagnosis = search.diagnosis;
  const auto add_finding = [&](const char* kind, const Finding& finding) {
    std::vector<std::string> fields{kind, finding.code, finding.summary, finding.fix};
    fields.insert(fields.end(), finding.evidence.begin(), finding.evidence.end());
    add(fields);
  };
  if (diagnosis.cause) add_finding("cause", *diagnosis.cause);
  for (const Finding& finding : diagnosis.findings) add_finding("finding", finding);
  for (const Device& device : diagnosis.devices)
    add({"device", std::to_string(device.index), device.name,
         search.kernels.at(device.index) == GpuKernels::builtin     ? "alone"
         : search.kernels.at(device.index) == GpuKernels::automatic ? "mixed"
                                                                    : "cudnn"});
  for (const Check& check : diagnosis.checks)
    add({"check", check.name, std::to_string(static_cast<int>(check.state)), check.detail});
  for (const std::string& line : diagnosis.trace) add({"trace", line});
  if (const auto& set = search.libraries) {
    add({"set", host.display(set->driver.path.parent_path()),
         host.display(set->cudnn.path.parent_path()),
         host.display(set->cublas.path.parent_path())});
  }
  return join(lines, "\n");
}

Searched decode_search(const std::string& text) {
  Searched searched;
  Diagnosis& diagnosis = searched.diagnosis;
  for (const std::string& line : split(text, '\n')) {
    const std::vector<std::string> fields = split(line, '\t');
    const std::string& kind = fields[0];
    if (kind == "cause" || kind == "finding") {
      const Finding finding{fields[1], fields[2], {fields.begin() + 4, fields.end()}, fields[3]};
      if (kind == "cause") diagnosis.cause = finding;
      if (kind == "finding") diagnosis.findings.push_back(finding);
    } else if (kind == "device") {
      diagnosis.devices.push_back(
          {.index = std::stoi(fields[1]), .name = fields[2], .kernels = fields[3]});
    } else if (kind == "check") {
      diagnosis.checks.push_back(
          {fields[1], static_cast<Check::State>(std::stoi(fields[2])), fields[3]});
    } else if (kind == "trace") {
      diagnosis.trace.push_back(fields[1]);
    } else if (kind == "set") {
      searched.driver = fields[1];
      searched.cudnn = fields[2];
      searched.cublas = fields[3];
    }
  }
  return searched;
}

bool libraries_are_at_fault(const Searched& searched) {
  bool driver_works = false;
  bool gpu_works = false;
  bool failed_library = false;
  for (const Check& check : searched.diagnosis.checks) {
    const bool passed = check.state == Check::State::passed;
    driver_works = driver_works || (check.name == "Driver" && passed);
    gpu_works = gpu_works || (check.name.starts_with("GPU") && passed);
    failed_library = failed_library || (check.name.starts_with("cu") && !passed);
  }
  return driver_works && gpu_works && failed_library;
}

void expect_parts(const Finding& finding, const std::vector<std::string>& culprit,
                  const std::string& fix) {
  const std::string told = fmt::format("{}\n{}", finding.summary, join(finding.evidence, "\n"));
  for (const std::string& part : culprit) EXPECT_THAT(told, testing::HasSubstr(part));
  EXPECT_THAT(finding.fix, testing::HasSubstr(fix));
}

}  // namespace

std::vector<std::string> Searched::codes() const {
  std::vector<std::string> all;
  all.reserve(diagnosis.findings.size());
  for (const Finding& finding : diagnosis.findings) all.push_back(finding.code);
  return all;
}

std::string Searched::trace() const {
  return join(diagnosis.trace, "\n");
}

Stage::Stage() {
  set_paths("HOME", {"~"});
  fs::create_directories(at("~"));
  put("/etc/os-release", "ID=ubuntu\nID_LIKE=debian\n");
  put("/proc/sys/kernel/osrelease", "6.8.0-45-generic\n");
  put("/proc/sys/kernel/random/boot_id", "first\n");
  put("/sys/bus/pci/devices/0000:00:00.0/vendor", "0x8086\n");
  put(system_lib, FakeLibrary{.name = "libz.so.1"});
  // The real helper, behind a script that counts its runs.
  options.probe = at("/helper/convoy-probe");
  put("/helper/convoy-probe", "#!/bin/sh\necho >>\"$0.runs\"\nexec \"$REAL_PROBE\" \"$@\"\n");
  fs::permissions(options.probe, fs::perms::owner_all);
  set("REAL_PROBE", CONVOY_PROBE);
  for (const char* name : {"ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"}) {
    if (const char* value = std::getenv(name)) set(name, value);
  }
}

fs::path Stage::at(const std::string& path) const {
  return root_ /
         (path.starts_with('~') ? fmt::format("home/user{}", path.substr(1)) : path.substr(1));
}

void Stage::put(const std::string& path, const std::string& content) {
  remove(path);  // It may be a link to a file that is not ours.
  write_file(at(path), content);
}

void Stage::put(const std::string& folder, const FakeLibrary& library,
                const std::string& file_name) {
  put(fmt::format("{}/{}", folder, file_name.empty() ? library.name : file_name), library.bytes());
}

void Stage::link(const std::string& path, const fs::path& target) {
  remove(path);
  fs::create_directories(at(path).parent_path());
  fs::create_symlink(target, at(path));
}

void Stage::remove(const std::string& path) {
  fs::remove_all(at(path));
}

void Stage::set_paths(const std::string& name, const std::vector<std::string>& folders) {
  std::vector<std::string> paths;
  paths.reserve(folders.size());
  for (const std::string& folder : folders) paths.push_back(at(folder));
  set(name, join(paths, ":"));
}

void Stage::emulate(const std::string& name, const std::string& value) {
  set(fmt::format("CONVOY_EMULATOR_{}", name), value);
}

void Stage::add_card(const std::string& kernel_driver, const std::string& model) {
  const std::string device = "/sys/bus/pci/devices/0000:01:00.0";
  put(device + "/vendor", "0x10de\n");
  put(device + "/device", model + "\n");
  put(device + "/class", "0x030000\n");
  remove(device + "/driver");
  if (!kernel_driver.empty()) link(device + "/driver", fs::path("../../drivers") / kernel_driver);
}

void Stage::add_module(const std::string& release) {
  put("/proc/driver/nvidia/version",
      fmt::format("NVRM version: NVIDIA UNIX x86_64 Kernel Module  {}  Sat May 24 2025\nGCC "
                  "version:  gcc version 13.3.0\n",
                  release));
}

void Stage::add_nodes() {
  for (const char* node : {"/dev/nvidiactl", "/dev/nvidia0", "/dev/nvidia-uvm"}) put(node);
}

void Stage::add_venv() {
  put("~/venv/bin/pip");
  fs::create_directories(at(wheels));
  set_paths("VIRTUAL_ENV", {"~/venv"});
}

void Stage::make_wsl() {
  put("/proc/sys/kernel/osrelease", "5.15.153.1-microsoft-standard-WSL2\n");
  put("/dev/dxg");
}

void Stage::make_jetson() {
  put("/etc/nv_tegra_release", "# R36 (release), REVISION: 4.0\n");
}

void Stage::copy_emulated(const std::string& flavour, const std::string& prefix,
                          const std::string& folder, const std::string& release) {
  for (const fs::path& file : loader::entries(Emulator::folder(flavour), prefix)) {
    const std::string name = file.filename();
    const std::string full_name =
        release.empty() ? name : name.substr(0, name.rfind('.') + 1) + release;
    put(fmt::format("{}/{}", folder, full_name), read_file(file));
    if (full_name != name) link(fmt::format("{}/{}", folder, name), full_name);
  }
}

void Stage::add_driver(const std::string& folder, const std::string& release) {
  copy_emulated("driver-only", "libcuda", folder, release);
}

void Stage::add_cudnn(const std::string& folder, int major, const std::string& release) {
  copy_emulated(fmt::format("cudnn{}", major), "libcudnn", folder, release);
}

void Stage::add_cublas(const std::string& folder, int cudnn_major, const std::string& release) {
  copy_emulated(fmt::format("cudnn{}", cudnn_major), "libcublas", folder, release);
}

void Stage::add_gpu() {
  add_card();
  add_module();
  add_nodes();
  add_driver();
}

void Stage::add_wheels() {
  add_venv();
  add_cudnn(wheel_cudnn);
  add_cublas(wheel_cublas);
  put(wheels + "/nvidia_cudnn_cu12-9.10.2.21.dist-info/METADATA");
}

void Stage::add_hollow_cudnn(const std::string& folder, int minor, int cuda) {
  put(folder, FakeLibrary{.name = "libcudnn.so.9", .mentions = {"libcudnn_graph.so"}});
  for (const char* part : {"ops", "cnn", "heuristic", "engines_runtime_compiled"}) {
    put(folder, FakeLibrary{.name = fmt::format("libcudnn_{}.so.9", part),
                            .needs = {"libcudnn_graph.so.9"}});
  }
  put(folder, FakeLibrary{.name = "libcudnn_graph.so.9",
                          .needs = {"libz.so.1"},
                          .stamps = {{"cudnn_graph_version", 0x090000 + 0x100 * minor}},
                          .mentions = {"libcudnn_heuristic.so"}});
  put(folder, FakeLibrary{.name = "libcudnn_engines_precompiled.so.9",
                          .mentions = {fmt::format("libcublasLt.so.{}", cuda)}});
}

void Stage::put_script(const std::string& path, const std::string& body) {
  put(path, "#!/bin/sh\n" + body + "\n");
  fs::permissions(at(path), fs::perms::owner_all);
}

void Stage::carry_out(const std::string& command) {
  put_script("/shell/sudo", R"sh(PATH=/usr/bin:/bin
program=$1
shift
for word; do
  shift
  case $word in /*) set -- "$@" "$STAGE$word" ;; *) set -- "$@" "$word" ;; esac
done
case $program in sed | rm | tee) exec "$program" "$@" ;; *) exec "$STAGE/admin/$program" "$@" ;; esac)sh");
  Variables variables(variables_.begin(), variables_.end());
  variables["PATH"] = at("/shell");
  variables["STAGE"] = root_.path();
  const Outcome outcome = run({"/bin/sh", "-c", command}, variables);
  EXPECT_EQ(outcome.exit_code, 0) << command << "\n" << outcome.out << outcome.err;
}

void Stage::search_and_exit() {
  try {
    clearenv();
    for (const auto& [name, value] : variables_) setenv(name.c_str(), value.c_str(), 1);
    if (before_search) before_search();
    loader::Host host = loader::read_host(root_.path());
    host.executable = at("/app/train");
    host.probe_homes.clear();
    // Some linkers give this program the system's zlib, which would hide a missing one.
    std::erase_if(host.mapped, [&](const fs::path& file) {
      return file.filename() == "libz.so.1" && !file.string().starts_with(root_.path().string());
    });
    host.seconds_asleep = 0;
    if (adjust_host) adjust_host(host);
    loader::Search search;
    for (int i = 0; i < searches_in_process; ++i)
      search = loader::find_gpus_on([&] { return host; }, options, kernels);
    // The GPU is not merely listed: what was loaded here computes.
    if (search.libraries && computes) {
      cuda::run_trial(*search.libraries, search.diagnosis.devices.at(0).index,
                      [](std::string_view) {});
    }
    if (seteuid(getuid()) != 0) throw std::runtime_error("cannot become the first user again");
    write_file(at("/helper/result"), encode_search(search, host));
    std::_Exit(0);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    std::_Exit(1);
  }
}

Searched Stage::search() {
  // The second search gets a copy of the cache, so that it leaves nothing for the test's next one.
  remove("/helper/cache");
  std::error_code absent;
  fs::copy(at("~/.cache"), at("/helper/cache"), fs::copy_options::recursive, absent);
  Searched searched = search_once();
  if (kernels != GpuKernels::cudnn || !searched.diagnosis.cause) return searched;
  const Finding& cause = *searched.diagnosis.cause;
  SCOPED_TRACE(describe(searched.diagnosis));
  const bool only_libraries_fail = libraries_are_at_fault(searched);

  const auto given = variables_;
  set_paths("XDG_CACHE_HOME", {"/helper/cache"});
  kernels = GpuKernels::automatic;
  const Diagnosis by_default = search_once().diagnosis;
  kernels = GpuKernels::cudnn;
  variables_ = given;

  EXPECT_TRUE(by_default.usable() || !only_libraries_fail) << describe(by_default);
  if (by_default.usable()) {
    const Finding& reason = by_default.findings.at(0);
    EXPECT_EQ(reason.code, cause.code);
    EXPECT_THAT(reason.summary, testing::StartsWith("Training on the GPU"));
    EXPECT_THAT(reason.summary, testing::EndsWith(cause.summary));
    EXPECT_EQ(reason.fix, "optional, to use cuDNN: " + cause.fix);
  } else {
    EXPECT_EQ(by_default.cause.value_or(Finding{}).summary, cause.summary);
  }
  return searched;
}

Searched Stage::search_once() {
  put("/helper/convoy-probe.runs");
  put("/helper/result");

  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) search_and_exit();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0) << "the searching process died";
  Searched searched = decode_search(read_file(at("/helper/result")));
  searched.helper_runs = static_cast<int>(read_file(at("/helper/convoy-probe.runs")).size());

  const std::string told = describe(searched.diagnosis);
  if (std::getenv("CONVOY_SHOW_FINDINGS") != nullptr) fmt::print("{}\n", told);
  EXPECT_THAT(told, testing::Not(testing::HasSubstr("/home/user")));
  EXPECT_EQ(searched.diagnosis.usable(), !searched.driver.empty());
  for (const Finding& finding : searched.diagnosis.findings) {
    EXPECT_THAT(finding.summary, testing::EndsWith("."));
    if (finding.code != "no-nvidia-gpu") {
      EXPECT_NE(finding.fix, "") << finding.code;
    }
    // Inside WSL2, a Linux driver breaks the GPU.
    if (loader::present(at("/dev/dxg"))) {
      EXPECT_THAT(finding.fix,
                  testing::Not(testing::ContainsRegex(
                      "ubuntu-drivers|install.* nvidia-driver|modprobe|dkms|driver to [0-9]")));
    }
  }
  return searched;
}

void expect_cause(const Searched& searched, const std::string& code,
                  const std::vector<std::string>& culprit, const std::string& fix) {
  SCOPED_TRACE(describe(searched.diagnosis));
  ASSERT_TRUE(searched.diagnosis.cause.has_value());
  EXPECT_EQ(searched.diagnosis.cause->code, code);
  EXPECT_EQ(searched.diagnosis.findings.at(0).summary, searched.diagnosis.cause->summary);
  expect_parts(*searched.diagnosis.cause, culprit, fix);
}

void expect_finding(const Searched& searched, const std::string& code,
                    const std::vector<std::string>& culprit, const std::string& fix) {
  SCOPED_TRACE(describe(searched.diagnosis));
  for (const Finding& finding : searched.diagnosis.findings) {
    if (finding.code == code) return expect_parts(finding, culprit, fix);
  }
  ADD_FAILURE() << "no finding has the code " << code;
}

void expect_gpu(const Searched& searched, const std::string& cudnn,
                const std::vector<std::string>& codes) {
  SCOPED_TRACE(describe(searched.diagnosis));
  EXPECT_TRUE(searched.diagnosis.usable());
  EXPECT_EQ(searched.cudnn, cudnn);
  EXPECT_EQ(searched.codes(), codes);
}

}  // namespace convoy::test
