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

TEST_CASE("padding, fences and comments do not change a table of one column") {
  for (const char* text :
       {"x,\n1.5,\n2,\n", "sep=,\nx\n1.5\n2\n", "```csv\nx\n1.5\n2\n```\n", "# a note\nx\n1,5\n2\n"}) {
    CHECK(values_of(text) == Values{1.5, 2});
  }
}

TEST_CASE("text keeps its quotes, line breaks and letters") {
  CHECK(table_of("x,t\n1,\"say \"\"hi\"\",\nthen go\"\n2,5\" disk\n").text("t") ==
        Texts{"say \"hi\",\nthen go", "5\" disk"});
  CHECK(table_of("x,Gr\xF6\xDF"
                 "e\n1,\x80\n")
            .text("GRÖßE") == Texts{"€"});
  CHECK(table_of(utf16("t\n", false) + "\x3D\xD8" + std::string("\x00\xDE", 2)).text("t") == Texts{"😀"});
  CHECK(table_of("t\na\x81\x8D\x8F\x90\x9D\x9F\n").text("t") == Texts{"a\u0081\u008D\u008F\u0090\u009DŸ"});
  CHECK(table_of("t\n" + std::string(20000, '\x80')).text("t")[0].size() == 60000);
  CHECK_ERROR("byte 4 is not valid UTF-16", table_of(utf16("t\n", false) + "\x3D\xD8" + utf16("a", false)));
  CHECK_ERROR("byte 4 is not valid UTF-16", table_of(utf16("t\n", false) + "a"));
  CHECK(table_of("Łódź,ΆΛΦΑ\n1,2\n").numbers({"ŁÓDZ\u0301", "άλφα"}).numel() == 2);
  CHECK(table_of("t\nm²\nm2\nMaße\nMasse\n").classes("t").names.size() == 4);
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

TEST_CASE("tables that R, pandas, NumPy and Python wrote") {
  const std::string folder = XGRAD_TEST_DIR "/io/reference/tables/";
  const Values xy{1.5, 25, -3, 40, 5, 6};
  int seen = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    const std::string path = file.path();
    INFO(path);
    if (path.ends_with("-xy.csv")) {
      CHECK(io::read_csv(path).numbers({"x", "y"}).to_vector<double>() == xy);
    } else if (path.ends_with("-gap.csv")) {
      CHECK(io::read_csv(path).numbers("y", {.missing = -1}).to_vector<double>() == Values{1.5, -1, 3.5});
    }
    ++seen;
  }
  CHECK(seen == 24);
  CHECK(io::read_csv(folder + "numpy-xy.csv").columns() == Texts{"x", "y"});
  CHECK(io::read_csv(folder + "numpy-commas-xy.csv").columns() == Texts{"x", "y"});
  CHECK(io::read_csv(folder + "r-named-rows-xy.csv").text("Unnamed: 0") == Texts{"Mazda RX4", "Fiat", "Volvo"});
  CHECK(io::read_csv(folder + "pandas-numbered.csv").numbers({"0", "1"}).to_vector<double>() == xy);
  CHECK_ERROR("set header_line", io::read_csv(folder + "numpy-no-header.csv"));
  CHECK(io::read_csv(folder + "numpy-no-header.csv", {.header_line = 0}).numbers({"0", "1"}).to_vector<double>() == xy);
  for (const char* name : {"r-tabs-unquoted.csv", "r-spaces-unquoted.csv", "r-one-column-unquoted.csv"}) {
    INFO(name);
    CHECK_ERROR("which line 1 leaves out, set row_names", io::read_csv(folder + name));
    for (const io::CsvOptions& options : {io::CsvOptions{.row_names = true}, io::CsvOptions{.header_line = 1}}) {
      CHECK(io::read_csv(folder + name, options).numbers("y").to_vector<double>() == Values{25, 40, 6});
    }
  }
  CHECK(values_of("x\n1,25\n2,5\n3,75\n", {.decimal = ','}) == Values{1.25, 2.5, 3.75});
  CHECK(values_of("x\n72,5\n80,25\n65,5\n") == Values{72.5, 80.25, 65.5});
  CHECK(values_of("x\ty\nBRCA1\t1\t2\nTP53\t3\t4\n", {.row_names = true}) == Values{1, 3});
  CHECK_ERROR("line 2, column 3: the row has 3 cells", table_of("x,y\n7,2,3\n4,5,6\n", {.header_line = 1}));
}

TEST_CASE("rows that do not fit their header are not read in another way") {
  for (const std::string separator : {",", ";", "\t", "|", " "}) {
    const std::string text = replace_all("x,y,note\n1,200\n3,400\n", ",", separator);
    INFO(text);
    CHECK_ERROR("line 2, column 3: the row ends after 2 of 3 cells", table_of(text));
    CHECK_ERROR("line 2, column 3: the row ends after 2 of 3 cells", table_of(text, {.header_line = 1}));
  }
  CHECK_ERROR("line 2, column 3: the row ends", table_of("x,y,note\n1,2\n3,4\n"));
  CHECK_ERROR("line 2, column 3: the row ends", table_of("\"x\",\"y\",\"note\"\n1,2\n3,4\n"));
  CHECK_ERROR("set sep", table_of("x,y\n1\n2\n3\n"));
  CHECK(table_of("mass, kg\n1\n2\n", {.sep = ';'}).columns() == Texts{"mass, kg"});
  CHECK(table_of("\"mass, kg\"\n1,5\n2,5\n").numbers("mass, kg").to_vector<double>() == Values{1.5, 2.5});
  CHECK(table_of("mass in kg\n1.5\n2\n").columns() == Texts{"mass in kg"});
  CHECK_ERROR("set sep", table_of("x;y;z\na,b;2\nc,d;3\n"));
  for (const char* text : {"0,1,2\n3,4,5\n", "nan\n1\n2\n", "True,False\nFalse,True\n", "ann,NA\nbob,1\n"}) {
    CHECK_ERROR("could be a column's name or a value; set header_line", table_of(text));
  }
  CHECK(table_of("0,1,2\n0.5,1.0,2.5\n").size() == 1);
  CHECK_ERROR("line 1 could be a title or the column names", table_of("Report\n\nname\nann\nbob\n"));
  CHECK(table_of("review\ngood; cheap\nbad\n").text("review") == Texts{"good; cheap", "bad"});
  CHECK(table_of("true,predicted\n1,0\n").size() == 1);
}

TEST_CASE("a line that starts with # is a comment unless it can be a row") {
  for (const std::string separator : {",", ";", "\t", " "}) {
    const auto numbers = [&](const std::string& text, const Texts& names) {
      INFO(text << " with '" << separator << "'");
      const io::Table table = table_of(replace_all(text, ",", separator));
      CHECK(table.columns() == names);
      CHECK(table.numbers(names).to_vector<double>() == Values{1, 2, 3, 4});
    };
    numbers("# the first run\n1,2\n3,4\n", {"0", "1"});
    numbers("# a,\"b\nx,y\n1,2\n3,4\n", {"x", "y"});
    numbers("# a,b\nx,y\n1,2\n3,4\n", {"x", "y"});
    numbers("## v1\n#x,y\n1,2\n3,4\n", {"x", "y"});
    for (const std::string comment : {"# paused, resumed", "#old,99", "  # a,\"b", "#", "#1,2,3"}) {
      numbers(replace_all("x,y\n@\n1,2\n@\n3,4\n@", "@", comment), {"x", "y"});
    }
  }
  CHECK(table_of("# run one\n1,2\n3,4\n").numbers({"0", "1"}).to_vector<double>() == Values{1, 2, 3, 4});
  CHECK(values_of("x\n1\n# a note\n2\n") == Values{1, 2});
  CHECK(values_of("t,x\na,1\n# paused, resumed\n# note,\nb,2\n") == Values{1, 2});
  CHECK(values_of("#t,x\na,1\nb,2\n") == Values{1, 2});
  CHECK(values_of("#,x\n1,5\n2,6\n") == Values{5, 6});
  CHECK(values_of("# t x\n1 a 5\n", {.header_line = 1}) == Values{5});
  CHECK(table_of("# of rooms,x\n1,5\n").find("# of rooms") == 0);

  CHECK(table_of("t,x\n#ff0000,1\nred,2\n#tag,\n").text("t") == Texts{"#ff0000", "red", "#tag"});
  CHECK(values_of("#ff0000,x\n#00ff00,1\n") == Values{1});
  CHECK(table_of("t,u\na,b\n#tag,\"c\nd\"\n").text("u") == Texts{"b", "c\nd"});
  CHECK_ERROR("########", table_of("x,y\n1,2\n########,3\n4,5\n").numbers("x"));
  CHECK(table_of("x,y\n1,2\n########\n4,5\n").numbers("x").to_vector<double>() == Values{1, 4});
  CHECK(table_of("x,y\n $(5.50),1\n $-   ,2\n $7.00 ,3\n($2),4\n").numbers("x").to_vector<double>() ==
        Values{-5.5, 0, 7, -2});
  CHECK(table_of("x,y\n1,2\n#N/A,3\n4,5\n").numbers("x", {.missing = 0}).to_vector<double>() == Values{1, 0, 4});
  CHECK_ERROR("line 3, column 1 ('x'): '#DIV/0!' is not a number", values_of("x,y\n1,2\n#DIV/0!,3\n4,5\n"));

  CHECK_ERROR("line 1 could be a comment or the column names", table_of("# by me, today\nname,city\nann,rome\n"));
  CHECK(table_of("# name,city\nann,rome\n", {.header_line = 1}).columns() == Texts{"name", "city"});
  CHECK_ERROR("line 2, column 1: '2019' could be", table_of("# prices\n2019,2020\n1.5,2.5\n"));
}

TEST_CASE("an empty cell in quotes is a missing value, and a blank row is none") {
  CHECK_ERROR("line 3, column 1 ('x'): '' is a missing value", values_of("x\n1.5\n\"\"\n3.5\n"));
  CHECK(table_of("x,y\n1,2\n\"\",\"\"\n3,4\n").size() == 3);
  CHECK(table_of("x,y\n1,2\n,\n\"\"\n3,4\n").size() == 2);
  CHECK_THAT(test::warnings_of([] {
               CHECK(values_of("x\n1.5\n\n3.5\n") == Values{1.5, 3.5});
             }),
             ContainsSubstring("line 3 is blank"));
}

TEST_CASE("labels that are equal numbers are one class with a warning, or apart if exact") {
  const io::Table table = table_of("code\n\"0042\"\n\"042\"\n\"250.1\"\n\"250.10\"\n9\n");
  CHECK(table.classes("code", {.exact = true}).names == Texts{"9", "0042", "042", "250.1", "250.10"});
  for (const Texts& names : {Texts{}, Texts{"9", "42", "250.1"}}) {
    CHECK_THAT(test::warnings_of([&] { CHECK(table.classes("code", {.names = names}).names.size() == 3); }),
               ContainsSubstring("line 3: the label '042' is taken for '0042'"));
  }
}

TEST_CASE("booleans are numbers, and so is what is too small for a double") {
  CHECK(values_of("x\nTrue\nFalse\nTRUE\nfalse\n") == Values{1, 0, 1, 0});
  CHECK(table_of("x\nTrue\nFalse\n").is_numeric("x"));
  CHECK(table_of("x\nTrue\nFalse\n").classes("x").names == Texts{"False", "True"});
  CHECK(values_of("x\n1e-400\n-1E-99999\n0." + std::string(400, '0') + "1\n5e-324\n") == Values{0, 0, 0, 5e-324});
  CHECK(values_of("x;y\n1,5e-400;0\n") == Values{0});
  CHECK_ERROR("is not a number", values_of("x\n1\n1\n1" + std::string(400, '0') + "e-1\n"));
}

TEST_CASE("a row of units is an error, which an option settles") {
  for (const std::string units : {"-,-,-", "kg,m,", "[kg],[m],text", "-,,", "---,:--,--:", "kg,-,-"}) {
    const std::string text = "x,y,t\n" + units + "\n1,2,a\n3,4,b\n";
    CHECK_ERROR("line 2: it looks like a row of units; set skip_rows_after_header", table_of(text));
    CHECK(values_of(text, {.skip_rows_after_header = 1}) == Values{1, 3});
    CHECK(table_of(text, {.skip_rows_after_header = 0}).size() == 3);
  }
  for (const std::string sample : {"-,-,a", "NA,NA,NA", "-,2,-", ",,a"}) {
    CHECK(table_of("x,y,t\n" + sample + "\n1,2,a\n3,4,b\n").size() == 3);
  }
  CHECK_ERROR("must not be negative", table_of("x\n1\n", {.skip_rows_after_header = -1}));
}
