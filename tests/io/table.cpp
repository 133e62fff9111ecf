#include <cmath>
#include <xgrad/io/table.hpp>

#include "support/files.hpp"

namespace io = xg::io;

namespace {

using Texts = std::vector<std::string>;
using Values = std::vector<double>;

io::Table table_of(const std::string& text, const io::CsvOptions& options = {}) {
  std::istringstream in(text);
  return io::read_csv(in, options);
}

Values values_of(const std::string& text, const io::CsvOptions& options = {}) {
  return table_of(text, options).numbers("x", {.dtype = xg::float64}).to_vector<double>();
}

std::string replace_all(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string utf16(const std::string& ascii, bool big) {
  std::string bytes;
  for (const char c : ascii) bytes += big ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

}  // namespace

TEST_CASE("a table as a spreadsheet saves it reads like the clean one") {
  for (const std::string name : {"clean.csv", "spreadsheet.csv"}) {
    const io::Table table = io::read_csv(XGRAD_TEST_DIR "/io/reference/" + name);
    CHECK(table.columns().size() == 4);
    CHECK(test::same_bits(table.numbers({"length", "width", "count"}),
                          xg::tensor({{5.1, 3.5, 12}, {4.9, -0.25, 1500}, {6.125, 2, 7}, {5.8, 2.7, 0}})));
    CHECK(table.numbers("count").shape() == xg::Shape{4});
    const auto [indices, names] = table.classes("kind");
    CHECK(test::same_bits(indices, xg::tensor({1, 0, 2, 1})));
    CHECK(names == Texts{"new, rare", "setosa", "virginica"});
    CHECK(table.is_numeric("width"));
    CHECK_FALSE(table.is_numeric("kind"));
  }
}

TEST_CASE("separators, line ends, encodings, titles and padding do not change a table") {
  const std::string clean = "x,y,label\n1.5,2,a\n-3,40.25,b\n5,6,a\n";
  const std::string body = clean.substr(clean.find('\n') + 1);
  const std::string german = replace_all(replace_all(clean, ",", ";"), ".", ",");
  const Texts variants{replace_all(clean, ",", ";"),
                       replace_all(clean, ",", "\t"),
                       replace_all(clean, ",", " | "),
                       replace_all(clean, ",", "   "),
                       replace_all(clean, ",", " , "),
                       german,
                       replace_all(german, ";", "\t"),
                       replace_all(german, ";", " "),
                       "sep=;\n" + german,
                       "Report, May, 2024\nby A, B, C\n" + german,
                       replace_all(clean, "\n", "\r\n"),
                       replace_all(clean, "\n", "\r"),
                       replace_all(clean, "\n", "\r\r\n"),
                       replace_all(clean, "\n", "\n\n"),
                       replace_all(clean, "\n", "\n,,\n"),
                       replace_all(clean, "\n", ",,\n"),
                       "x,y,label\n" + replace_all(body, "\n", ",\n"),
                       "," + replace_all(clean, "\n", "\n,"),
                       clean.substr(0, clean.size() - 1),
                       clean + "\x1A",
                       "\xEF\xBB\xBF" + clean,
                       "\xFF\xFE" + utf16(clean, false),
                       "\xFE\xFF" + utf16(clean, true),
                       utf16(clean, false),
                       "Title\n" + clean,
                       "Title,,\n,,\nDate:,today,\n" + clean,
                       "\"Best\" results\n" + clean,
                       "One, two, three\n\n" + clean,
                       "# one, two, three\n" + clean,
                       "One, two, three, four\n" + clean,
                       "X,Y,LABEL\n" + body,
                       clean + "# the end\n",
                       "```csv\n" + clean + "```\n",
                       "x,y,label\n1.5,2,a\nx,y,label\n-3,40.25,b\n5,6,a\n",
                       "\"x\",\"y\",\"label\"\n\"1,5\", \"2\" ,'a'\n\"-3\",\"40,25\",=\"b\"\n+5,6\u00A0,\"a\"\n"};
  for (const std::string& variant : variants) {
    INFO(variant);
    const io::Table table = table_of(variant);
    CHECK(table.columns().size() == 3);
    CHECK(table.numbers({"x", "y"}).to_vector<double>() == Values{1.5, 2, -3, 40.25, 5, 6});
    CHECK(table.text("label") == Texts{"a", "b", "a"});
  }
}

TEST_CASE("text keeps its quotes, line breaks and letters") {
  CHECK(table_of("x,t\n1,\"say \"\"hi\"\",\nthen go\"\n2,5\" disk\n").text("t") ==
        Texts{"say \"hi\",\nthen go", "5\" disk"});
  CHECK(table_of("x,Gr\xF6\xDF"
                 "e\n1,\x80\n")
            .text("GRÖßE") == Texts{"€"});
  CHECK(table_of(utf16("t\n", false) + "\x3D\xD8" + std::string("\x00\xDE", 2)).text("t") == Texts{"😀"});
  CHECK(table_of("full name\nAda Byron\nMary Lee\n").text("full_name") == Texts{"Ada Byron", "Mary Lee"});
  CHECK(table_of("id,tags\n1,a;b;c\n2,d;e;f\n").text("tags") == Texts{"a;b;c", "d;e;f"});
}

TEST_CASE("numbers as people write them") {
  CHECK(values_of("x\n1,5\n2,25\n") == Values{1.5, 2.25});
  CHECK(values_of("x;y\n1.234,5;0\n1 000;0\n2\u202F000,25;0\n1,5E+2;0\n") == Values{1234.5, 1000, 2000.25, 150});
  CHECK(values_of("x\ty\n1,234.5\t0\n1'000\t0\n12,34,567\t0\n.5\t0\n") == Values{1234.5, 1000, 1234567, 0.5});
  CHECK(values_of("x,y\n$5,0\n-$2.50,0\n($7),0\n$8-,0\n") == Values{5, -2.5, -7, -8});
  CHECK(values_of("x;y\n12,5 %;0\n50%;0\n") == Values{0.125, 0.5});
  CHECK(values_of("x,y\n-inf,0\nInfinity,0\n1e-3,0\n") == Values{-HUGE_VAL, HUGE_VAL, 1e-3});
  CHECK(table_of("x\n9007199254740993\n2.0\n").numbers("x", {.dtype = xg::int64}).to_vector<std::int64_t>() ==
        std::vector<std::int64_t>{9007199254740993, 2});
  for (const std::string bad : {"1.2.3", "0x10", "1 2", "12 kg", "--1", "1e", "1e999", "2024-01-02", "#DIV/0!", "<5"}) {
    CHECK_ERROR("line 3, column 2 ('x'): '" + bad + "' is not a number", values_of("y;x\n1;1.5\n2;" + bad + "\n3;4\n"));
  }
  CHECK_ERROR("line 3, column 1 ('x'): '13' does not have the unit", values_of("x\n12%\n13\n"));
  CHECK_ERROR("'1e40' does not fit float32", table_of("x\n1e40\n").numbers("x"));
  CHECK_ERROR("'256' does not fit uint8", table_of("x\n256\n").numbers("x", {.dtype = xg::uint8}));
  CHECK_ERROR("'1.5' does not fit int64", table_of("x\n1.5\n").numbers("x", {.dtype = xg::int64}));
}

TEST_CASE("a mark that may be decimal or for thousands follows the evidence, or is an error") {
  CHECK(values_of("x,y\n1.500,1\n2,1\n") == Values{1.5, 2});
  CHECK(values_of("x\ty\n1.500\t1\n2.250\t1\n") == Values{1.5, 2.25});
  CHECK(values_of("x;y\n1.500;1\n0.250;1\n") == Values{1.5, 0.25});
  CHECK(values_of("x;y\n1.500;0,5\n2;1\n") == Values{1500, 2});
  CHECK(values_of("x,y\n\"1,500\",0.5\n2,1\n") == Values{1500, 2});
  for (const char* text :
       {"x;y\n2;1\n1.500;1\n", "x;y\n2;1\n1,500;1\n", "x\ty\n2\t1\n1.500\t1\n", "x,y\n2,1\n\"1,500\",1\n"}) {
    CHECK_ERROR("line 3, column 1", values_of(text));
    CHECK_ERROR("set decimal", values_of(text));
    CHECK(values_of(text, {.decimal = '.'})[1] * values_of(text, {.decimal = ','})[1] == 1.5 * 1500);
  }
  CHECK_ERROR("line 3, column 1 ('x'): '2.5' is not a number where the decimal mark is ','",
              values_of("x;y\n1,5;1\n2.5;1\n"));
}

TEST_CASE("missing values are an error unless something stands for them") {
  const io::Table table = table_of("x,t\n1,NA\n,b\nN/A,\nnan,b\n");
  CHECK(table.is_numeric("x"));
  CHECK_ERROR("line 3, column 1 ('x'): '' is a missing value", table.numbers("x"));
  CHECK(table.numbers("x", {.missing = -1}).to_vector<double>() == Values{1, -1, -1, -1});
  CHECK_ERROR("does not fit int64", table.numbers("x", {.dtype = xg::int64, .missing = NAN}));
  CHECK_ERROR("line 4, column 2", table.classes("t"));
  CHECK(table.classes("t", {.missing = "unknown"}).names == Texts{"b", "NA", "unknown"});
}

TEST_CASE("labels become classes") {
  const io::Table table = table_of("n,t\n10,Dog\n9,cat\n10.0,dog\n");
  CHECK(table.classes("n").names == Texts{"9", "10"});
  CHECK(table.classes("n").indices.to_vector<double>() == Values{1, 0, 1});
  CHECK_THAT(test::warnings_of([&] {
               CHECK(table.classes("t").indices.to_vector<double>() == Values{1, 0, 1});
             }),
             ContainsSubstring("line 4: the label 'dog' is taken for 'Dog'"));
  CHECK(table.classes("t", {.exact = true}).names == Texts{"Dog", "cat", "dog"});
  CHECK(table.classes("t", {.names = {"dog", "bird", "cat"}}).indices.to_vector<double>() == Values{0, 2, 0});
  CHECK_ERROR("line 3, column 2 ('t'): 'cat' is none of the classes 'dog'", table.classes("t", {.names = {"dog"}}));
  CHECK_ERROR("'DOG' twice", table.classes("t", {.names = {"dog", "DOG"}}));
  test::warnings_of([] {
    const io::Classes spellings =
        table_of("t\ncafé noir\nCAFE\u0301\u00A0NOIR.\nｃａｆé noir\ncafe noir\n").classes("t");
    CHECK(spellings.indices.to_vector<double>() == Values{1, 1, 1, 0});
  });
  CHECK(table_of("id\n9007199254740992\n9007199254740993\n").classes("id").names.size() == 2);
}

TEST_CASE("columns are found by name") {
  const io::Table table = table_of(",Sepal Length,ab,AB\n0,1,2,3\n");
  CHECK(table.columns() == Texts{"Unnamed: 0", "Sepal Length", "ab", "AB"});
  CHECK(table.find("sepal_length") == 1);
  CHECK(table.find("AB") == 3);
  CHECK_FALSE(table.find("petal"));
  CHECK_ERROR("'Ab' could be 'ab' or 'AB'", table.numbers("Ab"));
  CHECK_ERROR("no column 'petal'; the columns are 'Unnamed: 0', 'Sepal Length'", table.text("petal"));
  CHECK_ERROR("line 1, column 3: the name 'x' is also column 1's", table_of("x,y,x\n1,2,3\n"));
}

TEST_CASE("a header in doubt is an error, which an option settles") {
  CHECK_ERROR("line 1, column 1: '5.1' could be a column's name or a value", table_of("5.1,3.5,a\n4.9,3,b\n"));
  const io::Table bare = table_of("5.1,3.5,a\n4.9,3,b\n", {.header_line = 0});
  CHECK(bare.columns() == Texts{"0", "1", "2"});
  CHECK(bare.size() == 2);
  CHECK(table_of("1 2\n3 4\n", {.header_line = 0}).columns().size() == 2);
  CHECK_ERROR("set header_line", table_of("Title\nland,2019,2020\nA,1,2\n"));
  CHECK(table_of("Title\nland,2019,2020\nA,1,2\n", {.header_line = 2}).numbers("2020").item<double>() == 2);
  CHECK(table_of("0,1,2,label\n5,6,7,a\n").size() == 1);
  CHECK_ERROR("line 1 has 2 columns, but line 2 has 3", table_of("a,b\nc,d,e\nf,g,h\n"));
  CHECK_ERROR("line 1: both ',' and ';' could separate", table_of("a,b;c\nd,e;f\n"));
  CHECK(table_of("a,b;c\nd,e;f\n", {.sep = ';'}).text("c") == Texts{"f"});
  CHECK_ERROR("no row starts at line 9", table_of("x\n1\n", {.header_line = 9}));
}

TEST_CASE("a bad row is an error with its line and column") {
  CHECK_ERROR("line 5, column 2: the row ends after 1 of 2 cells", table_of("x,t\n1,\"a\nb\"\n\n2\n3,c\n"));
  CHECK_ERROR("line 3, column 3: the row has 3 cells", table_of("x,t\n1,a\n2,b,c\n3,d\n"));
  CHECK_ERROR("line 2, column 3: the row has 3 cells", table_of("x,t\n2,b,c\n1,a\n3,d\n"));
  CHECK_ERROR("line 3, column 2: a quote is opened and never closed", table_of("x,t\n1,a\n2,\"b\n3,c\n"));
  CHECK_ERROR("line 2, column 2: text follows a closing quote", table_of("x,t\n1,\"a\"b\n2,c\n"));
  CHECK_ERROR("line 4, column 1: 'Total' looks like a row of totals", table_of("t,x\na,1\nb,2\nTotal,3\n"));
  CHECK(values_of("t,x\na,1\nb,2\nTotal,3\n", {.skipfooter = 0}) == Values{1, 2, 3});
  CHECK(values_of("t,x\na,1\nb,2\nTotal,3\n\nSource: us\n", {.skipfooter = 2}) == Values{1, 2});
  CHECK_ERROR("no rows", table_of(""));
  CHECK_ERROR("no rows of values", table_of("x,y\n"));
  CHECK_ERROR("save the sheet as CSV", table_of("PK\3\4"));
  CHECK_ERROR("not text", table_of(std::string("abc\0", 4)));
  CHECK_ERROR("decimal must be", table_of("x\n1\n", {.decimal = ';'}));
  CHECK_ERROR("sep cannot be", table_of("x\n1\n", {.sep = '"'}));
  CHECK_ERROR("skipfooter must not be negative", table_of("x\n1\n", {.skipfooter = -1}));
}
