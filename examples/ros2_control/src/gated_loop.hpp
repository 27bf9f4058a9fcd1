// The gate in a real-time loop, with nothing of ROS. Only `cycle` and `restart` are for the real-time thread, and they
// neither allocate, lock nor wait.
#ifndef SOFTGATE_CONTROLLER_GATED_LOOP_HPP
#define SOFTGATE_CONTROLLER_GATED_LOOP_HPP

#include <softgate.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

namespace softgate_controller {

inline constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

// Bytes with the alignment that the library asks for. Each page is touched here, and so not first in the loop.
class Buffer {
 public:
  explicit Buffer(std::size_t size) : blocks_(size / sizeof(Block) + 1), size_(size) {}

  static Buffer read(const std::string& path) {
    Buffer buffer(std::filesystem::file_size(path));
    if (!std::ifstream(path, std::ios::binary).read(buffer.data(), static_cast<std::streamsize>(buffer.size()))) {
      throw std::runtime_error(path + " cannot be read.");
    }
    return buffer;
  }

  char* data() { return reinterpret_cast<char*>(blocks_.data()); }
  std::size_t size() const { return size_; }

 private:
  struct alignas(SOFTGATE_ALIGNMENT) Block {
    char bytes[SOFTGATE_ALIGNMENT];
  };
  std::vector<Block> blocks_;
  std::size_t size_;
};

// A decision that owns its texts, so that another thread can read it.
struct Report {
  int mode = SOFTGATE_FALLBACK, reason = SOFTGATE_REASON_WARMING_UP, notice = SOFTGATE_NOTICE_NONE;
  double weight = 0.0;
  bool alarm = false;
  std::array<char, 128> kind{}, part{};
};

class GatedLoop {
 public:
  // Throws if the bundle is unreadable or refused.
  explicit GatedLoop(const std::string& path) : bundle_(Buffer::read(path)), memory_(0), state_(0) {
    require(softgate_check(bundle_.data(), bundle_.size()), path);
    memory_ = Buffer(softgate_memory(bundle_.data(), bundle_.size()));
    require(softgate_self_test(bundle_.data(), bundle_.size(), memory_.data(), memory_.size()), path);
    gate_ = softgate_open(bundle_.data(), bundle_.size(), memory_.data(), memory_.size());
    require(gate_ ? SOFTGATE_OK : SOFTGATE_BAD_BUFFER, path);
    state_ = Buffer(softgate_state_size(gate_));
    sensors.assign(softgate_count(gate_, SOFTGATE_SENSORS), kUnknown);
    context.assign(softgate_count(gate_, SOFTGATE_CONTEXT), kUnknown);
    command.assign(softgate_count(gate_, SOFTGATE_COMMANDS), kUnknown);
  }

  // Fill these before each cycle. NaN means missing.
  std::vector<double> sensors, context;
  // What to apply after a cycle, which the next one passes to the gate. Set to NaN any that was not applied.
  std::vector<double> command;

  const softgate_gate* gate() const { return gate_; }

  void restart() {
    softgate_reset(gate_);
    std::fill(command.begin(), command.end(), kUnknown);
    running_ = false;
  }

  // `period_s` is the time since the last cycle. Without a whole conservative command, nothing is to be applied.
  void cycle(double period_s, const double* model_based, const double* conservative) {
    if (acknowledged_.exchange(false)) softgate_acknowledge(gate_);
    const double ticks = std::clamp(std::round(period_s * softgate_rate_hz(gate_)), 0.0, 1e6);
    const int skipped = !running_ ? 0 : period_s < 0 ? -1 : ticks > 1 ? static_cast<int>(ticks) - 1 : 0;
    softgate_decision decision;
    softgate_step(gate_, sensors.data(), command.data(), 0.0, skipped, &decision);
    softgate_set_context(gate_, context.data());  // like a command, it acts on the next reading
    running_ = true;

    const double weight = is_whole(model_based) ? decision.weight : 0.0;
    const bool safe = is_whole(conservative);
    for (std::size_t i = 0; i < command.size(); ++i) {
      const double above = weight > 0.0 ? weight * (model_based[i] - conservative[i]) : 0.0;
      command[i] = safe ? conservative[i] + above : kUnknown;
    }
    if (!published_.load(std::memory_order_acquire)) publish(decision, weight);
  }

  // From any thread. It takes effect in the next cycle.
  void acknowledge() { acknowledged_ = true; }

  // From one other thread: a report and the gate's state from a cycle since the last call, if there has been one.
  bool collect(Report& report, std::string& state) {
    if (!published_.load(std::memory_order_acquire)) return false;
    report = report_;
    state.assign(state_.data(), state_size_);
    published_.store(false, std::memory_order_release);
    return true;
  }

  // Only while no cycle runs. A file that cannot be read may have held an alarm, so one is raised.
  bool restore(const std::string& path) {
    try {
      Buffer saved = Buffer::read(path);
      if (softgate_restore(gate_, saved.data(), saved.size(), nullptr) == SOFTGATE_OK) return true;
    } catch (const std::exception&) {
    }
    softgate_raise_alarm(gate_);
    return false;
  }

  // Only while no cycle runs.
  std::string save() { return {state_.data(), softgate_save(gate_, state_.data(), state_.size())}; }

 private:
  static void require(int status, const std::string& path) {
    if (status != SOFTGATE_OK) throw std::runtime_error(path + " is refused: " + softgate_status_text(status) + ".");
  }

  static void copy(const char* text, std::array<char, 128>& into) {
    into.fill('\0');
    if (text) std::memcpy(into.data(), text, std::min(std::strlen(text), into.size() - 1));
  }

  bool is_whole(const double* values) const {
    return std::all_of(values, values + command.size(), [](double value) { return std::isfinite(value); });
  }

  void publish(const softgate_decision& decision, double weight) {
    report_.mode = decision.mode;
    report_.reason = decision.reason;
    report_.notice = decision.notice;
    report_.weight = weight;
    report_.alarm = decision.alarm;
    copy(decision.suspect ? decision.suspect->kind : nullptr, report_.kind);
    copy(decision.suspect ? decision.suspect->part : nullptr, report_.part);
    state_size_ = softgate_save(gate_, state_.data(), state_.size());
    published_.store(true, std::memory_order_release);
  }

  Buffer bundle_, memory_, state_;
  softgate_gate* gate_ = nullptr;
  bool running_ = false;
  std::atomic<bool> acknowledged_{false};
  // While it is true, the report and the state are the other thread's.
  std::atomic<bool> published_{false};
  Report report_;
  std::size_t state_size_ = 0;
};

}  // namespace softgate_controller

#endif
