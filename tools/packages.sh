# shellcheck shell=bash
# Sourced by the other tools: the Debian 12 packages that each job needs, and their installation.
# shellcheck disable=SC2034

# All that a plain `cmake` build needs; the presets build the tests and benchmarks too.
program_packages=(
  g++ cmake make pkg-config tzdata flatbuffers-compiler libabsl-dev libcli11-dev
  libcpp-httplib-dev libcsv-dev libflatbuffers-dev libfmt-dev libkainjow-mustache-dev
  libpq-dev librocksdb-dev libspdlog-dev libsqlite3-dev libssl-dev
  libsystemd-dev libtomlplusplus-dev nlohmann-json3-dev prometheus-cpp-dev unixodbc-dev zlib1g-dev
)
build_packages=(
  "${program_packages[@]}" ninja-build libgtest-dev libgmock-dev libbenchmark-dev librapidcheck-dev
  libpg-query-dev
)
test_packages=(
  postgresql pgbouncer mariadb-server odbc-mariadb libsqliteodbc sqlite3
  chromium chromium-driver prometheus
  python3 python3-pytest python3-pytest-xdist python3-psycopg2 python3-pymysql python3-selenium
  python3-jsonschema lintian time
)
lint_packages=(clang-format-16 clang-tidy-16 shellcheck flake8 mypy git)
package_packages=(binutils dpkg-dev)

# Installs those of the named packages that are missing, through sudo unless run as root.
install_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}
