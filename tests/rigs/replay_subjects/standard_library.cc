// Reads a folder through C++'s own library, on several threads.
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <mutex>
#include <random>
#include <thread>

int main() {
  std::mutex printing;
  std::vector<std::thread> threads;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tree")) {
    if (!entry.is_regular_file()) continue;
    threads.emplace_back([&printing, path = entry.path()] {
      std::ifstream file(path);
      std::this_thread::sleep_for(std::chrono::microseconds(std::random_device()() % 500));
      const std::lock_guard lock(printing);
      std::cout << std::filesystem::canonical(path) << ' ' << file.rdbuf() << std::endl;
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::string word;
  std::cin >> word;
  std::cerr << word << std::chrono::system_clock::now().time_since_epoch().count() << '\n';
}
