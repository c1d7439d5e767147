#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "spool/packet_codec.hpp"
#include "spool/reader.hpp"
#include "spool/record_codec.hpp"
#include "spool/writer.hpp"
#include "support.hpp"

namespace gpuprof::spool {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Bytes = std::vector<std::byte>;
using Lines = std::vector<std::string>;

Bytes bytes_of(std::initializer_list<int> values) {
  Bytes bytes;
  for (const int value : values) bytes.push_back(static_cast<std::byte>(value));
  return bytes;
}

// One packet for each shape of field: numbers of every width, enums, text and lists.
auto members(Process& f) { return std::tie(f.pid, f.host, f.executable, f.arguments, f.realtime_ns); }
auto members(Module& f) { return std::tie(f.path, f.build_id, f.load_bias, f.begin, f.end); }
auto members(CallName& f) { return std::tie(f.id, f.name, f.is_driver, f.issues_work); }
auto members(CallStack& f) { return std::tie(f.id, f.addresses); }
auto members(Note& f) { return std::tie(f.text); }
auto members(events::GpuWork& f) {
  return std::tie(f.device, f.context, f.stream, f.correlation, f.start, f.end, f.bytes, f.peer_context,
                  f.name, f.grid.x, f.grid.y, f.grid.z, f.block.x, f.block.y, f.block.z,
                  f.static_shared_bytes, f.dynamic_shared_bytes, f.registers, f.was_serialised, f.kind,
                  f.copy_kind);
}
auto members(auto& /*other*/) { return std::tuple(); }

template <class T>
void randomise(T& value, Random& random) {
  if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
    value = static_cast<T>(random.below(3));
  } else if constexpr (std::is_integral_v<T>) {
    value = static_cast<T>(random.of_any_width());
  } else {
    // Some lengths take two bytes.
    value.resize(random.below(10) == 0 ? 130 : random.below(4));
    for (auto& item : value) randomise(item, random);
  }
}

std::vector<Packet> random_packets(Random& random) {
  std::vector<Packet> packets = {Process(), Module(), CallName(), CallStack(), Note(), events::GpuWork()};
  const auto fill = [&](auto&... member) { (randomise(member, random), ...); };
  for (Packet& packet : packets) std::visit([&](auto& typed) { std::apply(fill, members(typed)); }, packet);
  return packets;
}

std::vector<Record> random_records(size_t count, Random& random) {
  // Repeated fields are stored differently from new ones.
  const auto field = [&] { return random.below(2) == 0 ? 7 : random.of_any_width(); };
  std::vector<Record> records(count);
  for (Record& record : records) {
    const auto kind = static_cast<RecordKind>(random.below(UINT8_MAX + 1));
    record.time = field();
    record.kind_and_subject = Record::pack(kind, field() % (uint64_t{1} << Record::kKindShift));
    record.detail = field();
  }
  return records;
}

std::string text_of(Packet packet) {
  // By value, as GoogleTest prints a reference with its address.
  const auto print = [&](const auto&... member) {
    return testing::PrintToString(std::tuple(packet.index(), member...));
  };
  return std::visit([&](auto& typed) { return std::apply(print, members(typed)); }, packet);
}

std::string text_of(const Record& record) {
  return testing::PrintToString(std::tuple(record.time, record.kind_and_subject, record.detail));
}

template <class Items>
void append_texts(const Items& items, Lines& lines) {
  for (const auto& item : items) lines.push_back(text_of(item));
}

template <class Item>
Lines texts_of(const std::vector<Item>& items) {
  Lines lines;
  append_texts(items, lines);
  return lines;
}

Bytes encoded(const std::vector<Packet>& packets) {
  Bytes bytes;
  for (const Packet& packet : packets) encode_packet(packet, bytes);
  return bytes;
}

Bytes encoded(const std::vector<Record>& records) {
  Bytes bytes(records.size() * kMaxEncodedRecordBytes);
  bytes.resize(encode_records(records, bytes.data()));
  return bytes;
}

std::vector<Packet> packets_in(const Bytes& payload) {
  std::vector<Packet> packets;
  decode_packets(payload, [&](Packet&& packet) { packets.push_back(std::move(packet)); });
  return packets;
}

std::vector<Record> records_in(const Bytes& payload) {
  std::vector<Record> records(1);
  decode_records(payload, records);
  return records;
}

TEST(Varint, MatchesTheExamplesOfTheDwarfStandard) {
  const std::pair<uint64_t, Bytes> cases[] = {{2, bytes_of({2})},
                                              {127, bytes_of({127})},
                                              {128, bytes_of({0x80, 1})},
                                              {12857, bytes_of({0x80 + 57, 100})}};
  for (const auto& [value, expected] : cases) {
    Bytes bytes(kMaxVarintBytes);
    bytes.resize(put_varint(bytes.data(), value) - bytes.data());
    EXPECT_EQ(bytes, expected);
    std::span<const std::byte> in = expected;
    EXPECT_EQ(take_varint(in), value);
    EXPECT_TRUE(in.empty());
  }
}

TEST(Varint, OneThatIsCutShortOrTooLongIsDamage) {
  Bytes too_long(kMaxVarintBytes, std::byte{0x80});
  too_long.push_back(std::byte{1});
  for (const Bytes& bytes : {Bytes(), bytes_of({0x80}), too_long}) {
    std::span<const std::byte> in = bytes;
    EXPECT_THROW(take_varint(in), Damaged);
  }
}

TEST(Varint, ZigzagAlternatesSigns) {
  const std::pair<int64_t, uint64_t> cases[] = {
      {0, 0}, {-1, 1}, {1, 2}, {-2, 3}, {INT64_MAX, UINT64_MAX - 1}, {INT64_MIN, UINT64_MAX}};
  for (const auto& [difference, code] : cases) {
    EXPECT_EQ(zigzag(difference), code);
    EXPECT_EQ(static_cast<int64_t>(unzigzag(code)), difference);
  }
}

TEST(RecordCodec, StoresOnlyWhatDiffersFromTheLastOfTheKind) {
  const uint64_t enter = Record::pack(RecordKind::function_enter, 5);
  const uint64_t leave = Record::pack(RecordKind::function_leave, 0);
  const std::vector<Record> records = {{10, enter, 3}, {12, leave, 3}, {11, enter, 3}};
  const Bytes bytes = bytes_of({0x30, 20, 10, 6, /**/ 0x21, 4, 6, /**/ 0x00, 1});
  EXPECT_EQ(encoded(records), bytes);
  EXPECT_EQ(texts_of(records_in(bytes)), texts_of(records));
}

// The kinds are 16, 300 and 1. The second has a time, a subject and a detail.
TEST(RecordCodec, SkipsKindsOfALaterWriterAndKeepsTheTime) {
  const Bytes bytes = bytes_of({0x50, 16, 20, 6, /**/ 0x70, 0xac, 0x02, 4, 10, 10, /**/ 0x01, 2});
  const std::vector<Record> known = {{10, Record::pack(RecordKind::attribute, 3), 0},
                                     {13, Record::pack(RecordKind::function_leave, 0), 0}};
  EXPECT_EQ(texts_of(records_in(bytes)), texts_of(known));
}

TEST(Codecs, RandomRecordsAndPacketsSurviveARoundTrip) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const std::vector<Record> records = random_records(seed, random);
    ASSERT_EQ(texts_of(records_in(encoded(records))), texts_of(records)) << "seed " << seed;
    const std::vector<Packet> packets = random_packets(random);
    ASSERT_EQ(texts_of(packets_in(encoded(packets))), texts_of(packets)) << "seed " << seed;
  }
}

// These bytes are type, length and fields, written by hand so that a change of format shows.
TEST(PacketCodec, SkipsTypesAndFieldsOfALaterWriter) {
  Bytes payload = bytes_of({0xff, 0x7f, 2, 0x80, 0x80, /**/ 9, 2, 1, '!', /**/ 9, 103, 2, 'h', 'i'});
  payload.resize(payload.size() + 100);
  EXPECT_THAT(texts_of(packets_in(payload)),
              ElementsAre(text_of(Note{.text = "!"}), text_of(Note{.text = "hi"})));
}

TEST(PacketCodec, FieldsThatAnEarlierWriterLackedKeepTheirDefaults) {
  EXPECT_THAT(texts_of(packets_in(bytes_of({4, 4, 42, 2, 'c', 'u', /**/ 9, 0}))),
              ElementsAre(text_of(CallName{.id = 42, .name = "cu"}), text_of(Note())));
}

TEST(PacketCodec, ALengthPastTheEndIsDamage) {
  EXPECT_THROW(packets_in(bytes_of({9, 2, 0})), Damaged) << "of a packet";
  EXPECT_THROW(packets_in(bytes_of({9, 2, 2, 'a', /**/ 9, 0})), Damaged) << "of a text";
  EXPECT_THROW(packets_in(bytes_of({5, 7, 1, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f})), Damaged) << "of a list";
}

struct Contents {
  Lines items;
  std::string damage;
};

// Packets, and then records by thread.
Contents read_spool(const std::string& path) {
  Reader reader(path);
  Contents contents;
  reader.read_packets([&](Packet&& packet) { contents.items.push_back(text_of(std::move(packet))); });
  std::vector<Record> some;
  for (const uint32_t thread : reader.threads())
    for (size_t block = 0; reader.read_records(thread, block, some); ++block)
      append_texts(some, contents.items);
  contents.damage = reader.damage();
  return contents;
}

class SpoolFile : public testing::Test {
 protected:
  // Its blocks are in the order in which read_spool gives their items.
  void SetUp() override {
    Random random(1);
    Writer writer(path_, UINT64_MAX);
    items_before_[std::filesystem::file_size(path_)] = {};
    Lines items;
    const auto end_block = [&](const auto& added) {
      append_texts(added, items);
      items_before_[std::filesystem::file_size(path_)] = items;
    };
    const std::vector<Packet> packets = {Note{.text = "a note"},
                                         CallStack{.id = 1, .addresses = {0x401000, 0x402000}}};
    for (const Packet& packet : packets) writer.add(packet);
    writer.flush();
    end_block(packets);
    for (const uint32_t thread : {0, 0, 3}) {
      const std::vector<Record> records = random_records(4, random);
      writer.write_records(thread, records);
      end_block(records);
    }
    bytes_ = contents_or_empty(path_);
  }

  Contents read(std::string_view bytes) const { return read_spool(scratch_.write("test.spool", bytes)); }
  std::string refusal_of(std::string_view bytes) const {
    return message_of([&] { read(bytes); });
  }
  const Lines& whole_blocks_in(size_t size) const {
    return std::prev(items_before_.upper_bound(size))->second;
  }

  ScratchFolder scratch_;
  std::string path_ = scratch_.path() / "test.spool";
  std::string bytes_;
  // By the offset of each boundary of a block.
  std::map<size_t, Lines> items_before_;
};

TEST_F(SpoolFile, InterleavedThreadsAndManyPacketsComeBackInOrder) {
  const std::string path = scratch_.path() / "large.spool";
  Random random(2);
  Lines expected;
  std::map<uint32_t, Lines> by_thread;
  {
    Writer writer(path, UINT64_MAX);
    // At the end come enough packets in a row for the writer to end a block by itself.
    for (int round = 0; round < 4000; ++round) {
      const std::vector<Packet> packets = random_packets(random);
      for (const Packet& packet : packets) writer.add(packet);
      append_texts(packets, expected);
      const std::vector<Record> records = random_records(round < 2000 ? random.below(4) : 0, random);
      const uint32_t thread = 100 * random.below(3);
      writer.write_records(thread, records);
      append_texts(records, by_thread[thread]);
    }
    writer.flush();
  }
  for (const auto& [thread, lines] : by_thread) expected.insert(expected.end(), lines.begin(), lines.end());
  const Contents contents = read_spool(path);
  EXPECT_TRUE(contents.items == expected);
  EXPECT_EQ(contents.damage, "");
}

TEST_F(SpoolFile, NamesAreInTheFileBeforeTheRecordsThatFollowThem) {
  const std::string path = scratch_.path() / "ordered.spool";
  const Record record = {1, 2, 3};
  Writer writer(path, UINT64_MAX);
  writer.add(Note{.text = "a name"});
  writer.write_records(0, {&record, 1});
  EXPECT_THAT(read(contents_or_empty(path)).items,
              ElementsAre(text_of(Note{.text = "a name"}), text_of(record)));
}

TEST_F(SpoolFile, AFullWriterTakesOnlyPacketsAboutTheRun) {
  const std::string path = scratch_.path() / "full.spool";
  const Record record = {1, 2, 3};
  {
    Writer writer(path, 1);
    writer.write_records(0, {&record, 1});
    EXPECT_THAT(writer.stop_reason(), HasSubstr("GPUPROF_MAX_SIZE"));
    writer.write_records(0, {&record, 1});
    writer.add(events::GpuWork());
    writer.add(Note{.text = "kept"});
    writer.flush();
  }
  EXPECT_THAT(read_spool(path).items, ElementsAre(text_of(Note{.text = "kept"}), text_of(record)));
}

TEST_F(SpoolFile, WithNoRoomForTheNewsOfALossItGetsNoExit) {
  const std::string path = scratch_.path() / "cramped.spool";
  const auto write = [&] {
    const rlimit limit{100, RLIM_INFINITY};
    if (std::signal(SIGXFSZ, SIG_IGN) == SIG_ERR || setrlimit(RLIMIT_FSIZE, &limit) != 0) std::_Exit(1);
    Writer writer(path, UINT64_MAX);
    writer.write_records(0, std::vector<Record>(200, {1, 2, 3}));
    for (const Packet& packet : {Packet(Loss{std::string(200, 'x')}), Packet(Exit())}) {
      writer.add(packet);
      writer.flush();
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(write(), testing::ExitedWithCode(0), "");
  EXPECT_THAT(read_spool(path).items, IsEmpty());
}

TEST_F(SpoolFile, IsNeverOverwritten) {
  EXPECT_THAT(message_of([&] { const Writer writer(path_, UINT64_MAX); }), HasSubstr(path_));
  EXPECT_EQ(contents_or_empty(path_), bytes_);
}

TEST_F(SpoolFile, ALaterVersionIsRefusedWithBothNumbers) {
  ++bytes_[offsetof(FileHeader, version)];
  EXPECT_THAT(refusal_of(bytes_),
              AllOf(HasSubstr(path_), HasSubstr("format " + std::to_string(kFormatVersion + 1)),
                    HasSubstr("up to " + std::to_string(kFormatVersion))));
}

TEST_F(SpoolFile, CutAtAnyByteItGivesItsWholeBlocks) {
  for (size_t size = 0; size < sizeof(FileHeader); ++size)
    ASSERT_THAT(refusal_of(bytes_.substr(0, size)), HasSubstr(path_)) << size;
  for (size_t size = sizeof(FileHeader); size <= bytes_.size(); ++size) {
    const Contents contents = read(bytes_.substr(0, size));
    ASSERT_EQ(contents.items, whole_blocks_in(size)) << size;
    // A cut between blocks leaves a sound file.
    ASSERT_EQ(contents.damage.starts_with(path_), !items_before_.contains(size)) << size;
  }
}

TEST_F(SpoolFile, AnyFlippedBitIsNoticedAndTheBlocksBeforeItAreKept) {
  for (size_t bit = 0; bit < 8 * bytes_.size(); ++bit) {
    std::string flipped = bytes_;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1U << bit % 8));
    FileHeader header;
    std::memcpy(&header, flipped.data(), sizeof header);
    if (bit / 8 >= sizeof header) {
      const Contents contents = read(flipped);
      ASSERT_EQ(contents.items, whole_blocks_in(bit / 8)) << bit;
      ASSERT_THAT(contents.damage, HasSubstr(path_)) << bit;
    } else if (header.version >= kFormatVersion) {
      ASSERT_THAT(refusal_of(flipped), HasSubstr(path_)) << bit;
    }
  }
}

Bytes mutated(Bytes bytes, Random& random) {
  for (uint64_t edits = 1 + random.below(4); edits > 0 && !bytes.empty(); --edits) {
    const auto place = bytes.begin() + static_cast<ptrdiff_t>(random.below(bytes.size()));
    switch (random.below(4)) {
      case 0:
        *place = static_cast<std::byte>(random.below(256));
        break;
      case 1:
        // Makes a number or a length huge.
        bytes.insert(place, 1 + random.below(kMaxVarintBytes), std::byte{0xff});
        break;
      case 2:
        bytes.erase(place);
        break;
      default:
        bytes.erase(place, bytes.end());
    }
  }
  return bytes;
}

std::string spool_of_one_block(uint32_t thread, const Bytes& payload) {
  const auto chars = [](const auto* data, size_t size) {
    return std::string_view(reinterpret_cast<const char*>(data), size);
  };
  const FileHeader file;
  const BlockHeader block{.thread = thread,
                          .payload_bytes = static_cast<uint32_t>(payload.size()),
                          .checksum = checksum(thread, payload)};
  return std::string(chars(&file, sizeof file))
      .append(chars(&block, sizeof block))
      .append(chars(payload.data(), payload.size()));
}

// Any exception but Damaged, such as from allocating for a junk length, fails the test.
TEST_F(SpoolFile, JunkWithARightChecksumIsDecodedOrReportedAsDamage) {
  constexpr uint64_t kSeeds = 3000;
  for (const uint32_t thread : {kPacketsBlock, 0U}) {
    const bool is_packets = thread == kPacketsBlock;
    uint64_t refused = 0;
    for (uint64_t seed = 0; seed < kSeeds; ++seed) {
      SCOPED_TRACE((is_packets ? "packets, seed " : "records, seed ") + std::to_string(seed));
      Random random(seed);
      const Bytes junk =
          mutated(is_packets ? encoded(random_packets(random)) : encoded(random_records(10, random)), random);
      Lines decoded;
      const std::string fault = message_of<Damaged>(
          [&] { decoded = is_packets ? texts_of(packets_in(junk)) : texts_of(records_in(junk)); });
      Contents contents;
      const std::string thrown =
          message_of<Damaged>([&] { contents = read(spool_of_one_block(thread, junk)); });
      if (fault.empty()) {
        ASSERT_THAT(thrown + contents.damage, IsEmpty());
        ASSERT_EQ(contents.items, decoded);
      } else {
        ASSERT_THAT(thrown + contents.damage, AllOf(HasSubstr(path_), HasSubstr(fault)));
        ++refused;
      }
    }
    EXPECT_GT(refused, 0U);
    EXPECT_LT(refused, kSeeds);
  }
}

}  // namespace
}  // namespace gpuprof::spool
