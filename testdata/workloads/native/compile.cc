// Not run, but compiled: it keeps g++ -O2 busy for about ten seconds.
#include <algorithm>
#include <functional>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

#ifndef COPIES
#define COPIES 9
#endif

template <int N> struct Item {
	std::string name;
	int weight[N + 1];
	bool operator<(const Item &other) const { return name < other.name; }
};

template <int N> size_t digest(const std::string &text) {
	std::vector<Item<N>> items;
	std::map<std::string, Item<N>> byName;
	std::unordered_map<int, std::vector<Item<N>>> byLength;
	std::istringstream words(text);
	for (std::string word; words >> word;) {
		items.push_back({word, {N}});
		byName[word] = items.back();
		byLength[word.size()].push_back(items.back());
	}
	std::stable_sort(items.begin(), items.end());
	size_t total = items.size() + byName.size() + byLength.size();
	if constexpr (N > 0) total += digest<N - 1>(text);
	return total;
}

size_t run(const std::string &text) {
#if COPIES > 2
	if (std::regex_search(text, std::regex(text))) return 0;
#endif
	return digest<COPIES>(text);
}
