"""What `cmake --install` and tools/package ship, and programs built against the library.

These install from the build folder of the binary under test, and compile only their own programs.
"""

import json
import re
import shutil
import subprocess

import pytest

from harness import BINARY, ROOT, Process, SqliteDatabase

BUILD = BINARY.parent if (BINARY.parent / "CMakeCache.txt").exists() else ROOT / "build"
EXAMPLE = ROOT / "examples" / "library"


def output(*argv, **keywords):
    done = subprocess.run(list(map(str, argv)), text=True, capture_output=True, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after it was installed, so that nothing in it can depend on a path."""
    folder = tmp_path_factory.mktemp("install")
    output("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def build_against(prefix, source, folder):
    output("cmake", "-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", folder)
    return folder


def test_the_installed_program_needs_nothing_from_the_checkout(prefix, project):
    program = prefix / "bin" / "windlass"
    assert "PATH" not in output("readelf", "--dynamic", program)
    for command in ("init", "run", "report --out report.html"):
        output(program, *command.split(), cwd=project.folder)
    assert "fact/windows" in (project.folder / "report.html").read_text()


def test_the_man_page_and_the_completions_know_the_commands(prefix, project):
    page = (prefix / "share/man/man1/windlass.1").read_text().replace("\\-", "-")
    for command in ("run", "status", "restate", "serve"):
        options = re.findall(r"^ +(--[a-z-]+)", project.run(command, "--help").stdout, re.MULTILINE)
        assert f".SS {command}" in page and options and all(name in page for name in options)

    def complete(line):
        script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                    _windlass; echo "${COMPREPLY[@]}" """
        file = prefix / "share/bash-completion/completions/windlass"
        return output("bash", "-c", script, "-", file, *line.split(" ")).split()

    assert sorted(complete("windlass res")) == ["reset", "restate"]
    assert complete("windlass run --dr") == ["--dry-run"]
    assert complete("windlass run --mode ") == ["incremental", "refresh", "full"]


def test_the_example_is_killed_and_resumes(prefix, project, tmp_path):
    source = prefix / "share/doc/windlass/examples/library"
    totals = str(build_against(prefix, source, tmp_path / "build") / "totals")
    shutil.copy(source / "windlass.toml", project.folder)
    # Each kill comes between a function's UPDATE and its COMMIT, or soon after.
    for _ in range(3):
        running = Process([totals], project.folder, {})
        running.wait_until(lambda: running.stdout.count("adding") >= 2)
        running.kill()
    resumed = Process([totals], project.folder, {}).wait()
    assert "Recovering" in resumed.stderr
    assert SqliteDatabase(project.folder / "warehouse.db").value("SELECT * FROM total") == 28920
    assert re.findall("^load.*", resumed.stdout, re.MULTILINE) == [
        f"load {load['number']}: completed, {load['recoveries']} recoveries"
        for load in project.json("history")]


def test_a_function_that_goes_wrong_leaves_nothing(prefix, project, new_database, tmp_path):
    probe = build_against(prefix, ROOT / "tests" / "library", tmp_path / "build") / "probe"
    for kind in ("sqlite", "postgres"):
        warehouse = new_database(kind)
        warehouse.execute("CREATE TABLE t (n integer, s text, at timestamp)")
        project.plan(warehouse, '[[fact]]\nname = "f"\nfunction = "f"', top=f'state = "{kind}"')

        def run(what, expect):
            return Process([str(probe), what], project.folder, {}).wait(expect)

        for what, code, cause in [
                ("unregistered", 2, "registered no function `f`"), ("throw", 1, "out of biscuits"),
                ("throw_int", 1, "not a std::exception"), ("swallow", 1, "nowhere"),
                ("commit", 1, "COMMIT"), ("two", 1, "exactly one statement"), ("stop", 1, "")]:
            assert cause in run(what, code).stdout, what
            assert warehouse.value("SELECT count(*) FROM t") == 0, what
        assert run("stop_once", 0).stderr == ""
        assert warehouse.rows("SELECT n, s, substr(CAST(at AS text), 1, 10) FROM t") == [
            (7, "it's fact/f", "2020-01-01")]
        assert "it's" not in json.dumps(project.events())


def test_a_program_built_with_the_first_header_runs(prefix, project):
    library, = prefix.rglob("libwindlass.so.0.1")
    program = project.folder / "totals"
    output("c++", "-std=c++20", "-I", ROOT / "tests/fixtures/header-0.1", EXAMPLE / "main.cc",
           library, f"-Wl,-rpath,{library.parent}", "-o", program)
    shutil.copy(EXAMPLE / "windlass.toml", project.folder)
    assert "load 10: completed" in output(program, cwd=project.folder)
    assert SqliteDatabase(project.folder / "warehouse.db").value("SELECT * FROM total") == 28920


def test_a_later_version_keeps_the_soname_and_matches_a_request_for_the_first(tmp_path):
    (tmp_path / "later.cmake").write_text(
        "set(PROJECT_VERSION 1.2.0)\nset(PROJECT_VERSION_MAJOR 1)\nset(PROJECT_VERSION_MINOR 2)")
    later = tmp_path / "later"
    output("cmake", "-S", ROOT, "-B", later, "-G", "Ninja",
           f"-DCMAKE_PROJECT_windlass_INCLUDE={tmp_path / 'later.cmake'}")
    assert re.findall(r"SONAME = (\S+)", (later / "build.ninja").read_text()) == [
        "libwindlass.so.0.1"]

    # Only the version file decides, so nothing need be built.
    (later / "library/windlassConfig.cmake").touch()
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(user NONE)
        foreach(wanted 0.1 1.3)
          find_package(windlass ${{wanted}} QUIET PATHS "{later}/library" NO_DEFAULT_PATH)
          message(STATUS "${{wanted}} finds <${{windlass_FOUND}}>")
        endforeach()""")
    answers = output("cmake", "-S", tmp_path, "-B", tmp_path / "user")
    assert "0.1 finds <1>" in answers and "1.3 finds <0>" in answers


def test_fetch_content_gives_the_target(tmp_path, long):
    """Building the whole library again takes minutes, so only `--long` does."""
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(user CXX)
        include(FetchContent)
        FetchContent_Declare(windlass SOURCE_DIR "{ROOT}")
        FetchContent_MakeAvailable(windlass)
        add_executable(totals "{EXAMPLE}/main.cc")
        target_link_libraries(totals PRIVATE windlass::windlass)""")
    output("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja",
           *(f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON"
             for name in ("GTest", "benchmark", "rapidcheck")))
    output("ninja", "-C", tmp_path / "build", "CMakeFiles/totals.dir" + f"{EXAMPLE}/main.cc.o")
    if long:
        output("ninja", "-C", tmp_path / "build")
        shutil.copy(EXAMPLE / "windlass.toml", tmp_path)
        assert "load 10: completed" in output(tmp_path / "build" / "totals", cwd=tmp_path)


def test_the_package(tmp_path, project):
    package = output(ROOT / "tools" / "package", BUILD).strip()
    assert "groff-message" not in output("lintian", "--fail-on", "error", package)
    depends = output("dpkg-deb", "--field", package, "Depends")
    assert "libsqlite3" in depends and "libpq5" in depends and "-dev" not in depends
    output("dpkg-deb", "--extract", package, tmp_path / "root")
    assert list((tmp_path / "root/lib/systemd/system").glob("windlass*.service"))
    for command in ("init", "run"):
        output(tmp_path / "root/usr/bin/windlass", command, cwd=project.folder)
    project.plan("duckdb:w.duckdb", '[[fact]]\nname = "f"\nsql = "SELECT 1"', top='state = "duck"')
    output(tmp_path / "root/usr/bin/windlass", "run", cwd=project.folder, env={})

    licences = (tmp_path / "root/usr/share/doc/windlass/copyright").read_text()
    needed = output("bash", "-c", '. tools/packages.sh; echo "${program_packages[@]}"', cwd=ROOT)
    assert [name for name in needed.split() if name.endswith("-dev") and name not in licences] == []
