// Exceptions give records a personality routine and language-specific data.
#include <stdexcept>
#include <vector>

__attribute__((noipa)) int pick(int n) {
	std::vector<int> v(n);
	if (n > 3) throw std::runtime_error("too many");
	return v.at(2);
}

int main(int argc, char **) {
	try {
		return pick(argc);
	} catch (const std::exception &) {
		return 1;
	}
}
