# shellcheck shell=bash
# Sourced by the other tools: the Debian 12 packages that each job needs, and their installation.
# shellcheck disable=SC2034

# All that a plain `cmake` build needs; the presets build the tests and benchmarks too.
program_packages=(
  g++ cmake make pkg-config tzdata flatbuffers-compiler libabsl-dev libcli11-dev
  libcpp-httplib-dev libflatbuffers-dev libfmt-dev libkainjow-mustache-dev
  libcurl4-openssl-dev libmariadb-dev libpq-dev librocksdb-dev libspdlog-dev
  libsimdjson-dev libsqlite3-dev libssl-dev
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
  python3-jsonschema lintian strace time iproute2 openssl util-linux
)
lint_packages=(clang-format-16 clang-tidy-16 shellcheck flake8 mypy git)
package_packages=(binutils dpkg-dev)

# Runs apt-get, through sudo unless run as root. While another program holds one of apt's locks, as
# one often does on a new machine, it tries again for 15 minutes. apt's own DPkg::Lock::Timeout
# covers neither the lock of `update` nor that of the downloads.
patient_apt() {
  local as_root=() output told='' end=$((SECONDS + 900))
  ((EUID == 0)) || as_root=(sudo)
  until output=$("${as_root[@]}" env LC_ALL=C DEBIAN_FRONTEND=noninteractive apt-get "$@" 2>&1); do
    if [[ $output != *'Could not get lock'* && $output != *'locked by another process'* ]] ||
      ((SECONDS >= end)); then
      echo "$output" >&2
      return 1
    fi
    [[ -n $told ]] || echo "Waiting for another program that is installing packages" >&2
    told=yes
    sleep 2
  done
  [[ -z $output ]] || echo "$output" >&2
}

# Installs those of the named packages that are missing.
install_packages() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  patient_apt update -qq
  patient_apt install -y -qq --no-install-recommends "${missing[@]}"
}
