// The part of the Itanium C++ ABI's mangling that the names of templated functions and kernels use.
// libiberty can read long names too, but on as much stack as they are long, and this also runs on programs'
// own threads.
#include "common/demangle.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "common/function_names.hpp"

namespace gpuprof {
namespace {

using std::string;
using std::string_view;

// NOLINTBEGIN(misc-no-recursion): so is the grammar, and kMaxDepth bounds it.
class Demangler {
 public:
  explicit Demangler(std::string_view mangled) : rest_(mangled) {}

  std::optional<std::string> read() {
    try {
      const std::string text = encoding(true);
      require(rest_.empty() || rest_.starts_with('.'));
      return tidied(text);
    } catch (const std::invalid_argument&) {
      if (outline_.empty()) return {};
      return tidied(outline_) + "(...)";
    }
  }

 private:
  static constexpr size_t kMaxDepth = 600;
  // Substitutions can double the text at each step.
  static constexpr size_t kMaxBytes = size_t{64} << 20U;
  static constexpr size_t kMaxLength = size_t{1} << 20U;
  // A substitution may carry a template's parameter into another function, so these stand in until that ends.
  static constexpr char kParameter = '\1', kEndOfParameter = '\2', kExpansion = '\3', kEndOfExpansion = '\4';

  // A function's parameters and an array's bounds come after what is declared.
  struct Type {
    string left;
    string right{};
    string whole() const { return left + right; }
  };

  // More or less than one if it is a pack.
  using Argument = std::vector<string>;

  struct Name {
    string text{};
    std::vector<Argument> arguments{};
    bool is_template = false;
    bool is_constructor = false;
    string qualifiers{};
  };

  static void require(bool holds) {
    if (!holds) throw std::invalid_argument("unreadable name");
  }

  bool take(string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  string_view take_all(string_view letters) {
    const string_view taken = rest_.substr(0, rest_.find_first_not_of(letters));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool next_is(string_view letters) const { return !rest_.empty() && letters.find(rest_[0]) != letters.npos; }

  // Of a list such as "v void;b bool;", the entry whose code comes next.
  std::optional<string> take_one_of(string_view list) {
    for (size_t end = 0; (end = list.find(';')) != list.npos; list.remove_prefix(end + 1)) {
      const size_t middle = list.find(' ');
      if (take(list.substr(0, middle))) return string(list.substr(middle + 1, end - middle - 1));
    }
    return {};
  }

  size_t number(int base) {
    const string digits(take_all(base == 10 ? "0123456789" : "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
    require(!digits.empty() && digits.size() < 7);
    return std::stoul(digits, nullptr, base);
  }

  // As in "_", "0_" and "1_", which are 0, 1 and 2.
  size_t index(int base = 10) {
    const size_t value = next_is("_") ? 0 : number(base) + 1;
    require(take("_"));
    return value;
  }

  const string& charged(const string& text) {
    require(text.size() < kMaxLength && (bytes_ += text.size()) < kMaxBytes);
    return text;
  }

  Type remembered(Type type) {
    charged(type.left), charged(type.right);
    return substitutions_.emplace_back(std::move(type));
  }

  template <class Read>
  auto nested(Read read) {
    require(++depth_ < kMaxDepth);
    auto result = read();
    --depth_;
    return result;
  }

  static void append_item(string& list, const string& item) {
    list += (list.empty() || item.empty() ? "" : ", ") + item;
  }

  static string tidied(string_view text) {
    string result;
    for (const char letter : text) {
      if (letter == '>' && result.ends_with('>') && !result.ends_with("operator>")) result += ' ';
      if (static_cast<unsigned char>(letter) > kEndOfExpansion) result += letter;
    }
    return result;
  }

  // `element` chooses from each pack, and `size` is set to that of the last.
  string resolved(string_view text, const std::vector<Argument>& arguments, size_t element, size_t& size) {
    string result;
    for (size_t at = 0; at < text.size(); ++at) {
      if (text[at] == kParameter) {
        const size_t end = text.find(kEndOfParameter, at);
        const size_t place = std::stoul(string(text.substr(at + 1, end - at - 1)));
        require(place < arguments.size());
        const Argument& argument = arguments[place];
        if (argument.size() != 1) size = argument.size();
        if (!argument.empty()) result += charged(argument[std::min(element, argument.size() - 1)]);
        // A reference to a reference is one reference.
        at = end;
        if (!result.ends_with('&') || !text.substr(end + 1).starts_with('&')) continue;
        if (text.substr(++at).starts_with("&&")) {
          ++at;
        } else if (result.ends_with("&&")) {
          result.pop_back();
        }
      } else if (text[at] == kExpansion) {
        const string_view pattern = text.substr(at + 1, text.find(kEndOfExpansion, at) - at - 1);
        require(pattern.find(kExpansion) == pattern.npos);
        string list;
        for (size_t i = 0, count = 1; i < count; ++i) {
          const string item = resolved(pattern, arguments, i, count);
          if (count > 0) append_item(list, charged(item));
        }
        at += pattern.size() + 1;
        result += list;
        if (list.empty() && result.ends_with(", ")) {
          result.resize(result.size() - 2);
        } else if (list.empty() && text.substr(at + 1).starts_with(", ")) {
          at += 2;
        }
      } else {
        result += text[at];
      }
    }
    return charged(result);
  }

  string encoding(bool is_outermost, bool shows_result = true) {
    const Name function = name(is_outermost);
    if (is_outermost) outline_ = function.text;
    if (rest_.empty() || next_is("E.")) return function.text;
    const string result = function.is_template && !function.is_constructor ? type().whole() + " " : "";
    const string signature = parameters() + function.qualifiers;
    if (!function.is_template) return function.text + signature;
    size_t size = 0;
    return (shows_result ? resolved(result, function.arguments, 0, size) : "") + function.text +
           resolved(signature, function.arguments, 0, size);
  }

  string parameters() {
    string list;
    while (!rest_.empty() && !next_is("E.") && !rest_.starts_with("RE") && !rest_.starts_with("OE"))
      append_item(list, type().whole());
    return "(" + (list == "void" ? "" : list) + ")";
  }

  string qualifiers() {
    const string_view letters = take_all("rVK");
    const auto word = [&](char letter, const char* text) {
      return letters.find(letter) != letters.npos ? text : "";
    };
    return string(word('K', " const")) + word('V', " volatile") + word('r', " restrict");
  }

  string identifier() {
    const size_t length = number(10);
    const string text(rest_.substr(0, length));
    require(text.size() == length &&
            std::ranges::none_of(text, [](unsigned char letter) { return letter < ' '; }));
    rest_.remove_prefix(length);
    return text.starts_with("_GLOBAL__N") ? "(anonymous namespace)" : text;
  }

  string unqualified_name() {
    take("L");
    string text;
    if (take("Ul")) {
      text = "{lambda" + parameters();
      require(take("E"));
      for (size_t at = 0; (at = text.find(kParameter, at)) != string::npos;)
        text.replace(at, text.find(kEndOfParameter, at) + 1 - at,
                     "auto:" + std::to_string(std::stoul(text.substr(at + 1, 8)) + 1));
      std::erase(text, kExpansion), std::erase(text, kEndOfExpansion);
      text += "#" + std::to_string(index() + 1) + "}";
    } else if (take("Ut")) {
      text = "{unnamed type#" + std::to_string(index() + 1) + "}";
    } else if (const auto symbol =
                   take_one_of("cl ();ix [];aS =;pl +;mi -;ml *;dv /;pL +=;mI -=;mL *=;dV /=;eq ==;ne !=;"
                               "lt <;gt >;le <=;ge >=;ls <<;rs >>;pp ++;mm --;de *;pt ->;")) {
      text = "operator" + *symbol;
    } else {
      text = identifier();
    }
    while (take("B")) text += "[abi:" + identifier() + "]";
    return text;
  }

  Type substitution() {
    if (const auto known =
            take_one_of("t std;a std::allocator;b std::basic_string;s std::string;i std::istream;"
                        "o std::ostream;d std::iostream;"))
      return {*known};
    const size_t place = index(36);
    require(place < substitutions_.size());
    return {charged(substitutions_[place].left), charged(substitutions_[place].right)};
  }

  string template_parameter() { return kParameter + std::to_string(index()) + kEndOfParameter; }

  void add_arguments(Name& name, bool is_outermost) {
    if (is_outermost) outline_ = name.text + "<...>";
    name.is_template = true;
    name.arguments.clear();
    string list;
    while (!take("E")) {
      for (const string& each : name.arguments.emplace_back(argument())) append_item(list, each);
      require(list.size() < kMaxLength);
    }
    name.text += (name.text.ends_with('<') ? " <" : "<") + list + ">";
  }

  Argument argument() {
    if (!take("J")) return {take("X") ? expression(true) : next_is("L") ? expression(false) : type().whole()};
    Argument pack;
    while (!take("E")) std::ranges::move(nested([&] { return argument(); }), std::back_inserter(pack));
    return pack;
  }

  // Only a constant, a template's parameter or an address.
  string expression(bool is_bracketed) {
    string text;
    if (take("adL_Z")) {
      text = nested([&] { return encoding(false); });
      text = text.ends_with(')') ? "&(" + text + ")" : "&" + text;
      require(take("E"));
    } else if (take("T")) {
      text = template_parameter();
    } else if (take("spT")) {
      text = kExpansion + template_parameter() + kEndOfExpansion;
    } else {
      require(take("L"));
      text = take("_Z") ? nested([&] { return encoding(false); }) : literal();
      require(take("E"));
    }
    require(!is_bracketed || take("E"));
    return text;
  }

  string literal() {
    if (const auto truth = take_one_of("b0 false;b1 true;")) return *truth;
    const std::optional<string> suffix = take_one_of("i ;j u;l l;m ul;x ll;y ull;");
    string text = suffix ? "" : "(" + type().whole() + ")";
    if (take("n")) text += '-';
    return text.append(take_all("0123456789abcdef")) + suffix.value_or("");
  }

  Name name(bool is_outermost) {
    if (take("N")) return nested_name(is_outermost);
    if (take("Z")) {
      const string function = nested([&] { return encoding(false, false); });
      require(take("E"));
      Name local = nested([&] { return name(false); });
      local.text = function + "::" + local.text;
      // A number tells apart those of one name.
      if (take("__")) {
        index();
      } else if (take("_")) {
        rest_.remove_prefix(next_is("0123456789") ? 1 : 0);
      }
      return local;
    }
    Name result{take("St") ? "std::" : ""};
    result.text += unqualified_name();
    if (take("I")) {
      remembered({result.text});
      add_arguments(result, is_outermost);
    }
    return result;
  }

  Name nested_name(bool is_outermost) {
    Name result{.qualifiers = qualifiers()};
    result.qualifiers += take_one_of("R  &;O  &&;").value_or("");
    while (!take("E")) {
      if (take("M")) continue;
      if (take("S")) {
        result.text = substitution().whole();
        continue;
      }
      if (take("I")) {
        add_arguments(result, is_outermost);
      } else if (take("T")) {
        result.text = template_parameter();
      } else {
        const std::optional<string> sign = take_one_of("C1 ;C2 ;C3 ;C4 ;C5 ;D0 ~;D1 ~;D2 ~;D4 ~;D5 ~;");
        const string last = sign ? *sign + bare_name(result.text + "()") : unqualified_name();
        result.text += (result.text.empty() ? "" : "::") + last;
        result.is_template = false;
        result.is_constructor = sign.has_value();
      }
      if (!next_is("E")) remembered({result.text});
    }
    return result;
  }

  static Type declared(const Type& type, const string& sign) {
    if (type.right.empty() || type.right.starts_with(')')) return {type.left + sign, type.right};
    return {type.left + (type.right.starts_with(' ') ? " (" : "(") + sign, ")" + type.right};
  }

  Type type() {
    return nested([&]() -> Type {
      if (const auto builtin = take_one_of(
              "v void;w wchar_t;b bool;c char;a signed char;h unsigned char;s short;t unsigned short;i int;"
              "j unsigned int;l long;m unsigned long;x long long;y unsigned long long;n __int128;"
              "o unsigned __int128;f float;d double;e long double;g __float128;z ...;Dh half;Di char32_t;"
              "Ds char16_t;Du char8_t;Da auto;Dc decltype(auto);Dn decltype(nullptr);DF16_ _Float16;"))
        return {*builtin};
      const bool is_substituted = !rest_.starts_with("St") && take("S");
      if (!is_substituted && !take("T")) return remembered(compound_type());
      Type first = is_substituted ? substitution() : remembered({template_parameter()});
      if (!take("I")) return first;
      Name instance{first.whole()};
      add_arguments(instance, false);
      return remembered({instance.text});
    });
  }

  Type compound_type() {
    if (const auto sign = take_one_of("P *;R &;O &&;")) return declared(type(), *sign);
    if (take("Dp")) return {kExpansion + type().whole() + kEndOfExpansion};
    if (take("C")) return {type().whole() + " _Complex"};
    if (take("u")) return {identifier()};
    if (take("A")) {
      const string size = take("T") ? template_parameter() : string(take_all("0123456789"));
      require(take("_"));
      const Type element = type();
      return {element.left, " [" + size + "]" + element.right.substr(element.right.starts_with(' ') ? 1 : 0)};
    }
    if (take("M")) {
      const string owner = type().whole() + "::*";
      const Type member = type();
      return declared(member, member.right.empty() ? " " + owner : owner);
    }
    const string words = qualifiers();
    const bool throws = !take("Do");
    if (take("F")) {
      const string result = type().whole() + " ";
      string signature = parameters() + words;
      signature += take_one_of("R  &;O  &&;").value_or("") + (throws ? "" : " noexcept");
      require(take("E"));
      return {result, signature};
    }
    if (words.empty()) return {name(false).text};
    const Type qualified = type();
    return {qualified.left + words, qualified.right};
  }

  string_view rest_;
  std::vector<Type> substitutions_;
  // As much of the function's name as has been read.
  string outline_;
  size_t depth_ = 0;
  size_t bytes_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<std::string> demangled_at_any_length(std::string_view symbol) {
  return symbol.starts_with("_Z") ? Demangler(symbol.substr(2)).read() : std::nullopt;
}

std::string demangled(const std::string& symbol) {
  // Without this test a C function called "f" would come out as "float".
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name != nullptr ? name.get() : demangled_at_any_length(symbol).value_or(symbol);
}

}  // namespace gpuprof
