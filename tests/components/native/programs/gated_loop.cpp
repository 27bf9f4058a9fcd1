// gated_loop GATE ROWS [STATE]: the ros2_control example's loop over the player's rows. It blends 0 with 2, and
// prints each cycle's first command, and last the alarm and its kind. The state goes to saved.bin.
#include <cstdio>

#include "gated_loop.hpp"

int main(int argc, char** argv) {
  using namespace softgate_controller;
  GatedLoop loop(argv[1]);
  if (argc > 3) loop.restore(argv[3]);
  Buffer file = Buffer::read(argv[2]);
  const std::size_t sensors = loop.sensors.size(), commands = loop.command.size(), width = 1 + sensors + commands;
  const double* row = reinterpret_cast<const double*>(file.data()) + 1;
  Report report;
  std::string state;
  for (std::size_t left = file.size() / sizeof(double) / width; left > 0; --left, row += width) {
    const std::vector<double> conservative(commands, 0.0), model_based(commands, 2.0);
    loop.sensors.assign(row, row + sensors);
    loop.command.assign(row + sensors, row + sensors + commands);
    loop.cycle(1 / softgate_rate_hz(loop.gate()), model_based.data(), conservative.data());
    loop.collect(report, state);
    std::printf("%.17g\n", loop.command[0]);
  }
  std::printf("%d %s\n", report.alarm, report.kind.data());
  std::ofstream("saved.bin", std::ios::binary) << state;
}
