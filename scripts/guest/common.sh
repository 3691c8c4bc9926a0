# shellcheck shell=bash
# Shared by the recipes, which run in an empty directory and leave their results in ./out.

# shellcheck source=/dev/null
distribution=$(. /etc/os-release && echo "$ID")
case $distribution in
  debian) kernel_package=linux-image-amd64 ;;
  ubuntu) kernel_package=linux-image-virtual ;;
  *) echo "the test guests are built from Debian's or Ubuntu's packages, and this is $distribution" >&2 && exit 1 ;;
esac

dependency() { apt-cache depends "$1" | awk -v pattern="^$2" '$1 == "Depends:" && $2 ~ pattern { print $2 }'; }

# unpack extracts packages into ./packages without installing them. Downloads are kept.
unpack() {
  local package
  for package; do
    if [ ! -f "$PACKAGES/$package.deb" ]; then
      apt-get -qq -o APT::Sandbox::User=root download "$package"
      mv "$package"_*.deb "$PACKAGES/$package.deb"
    fi
    dpkg-deb -x "$PACKAGES/$package.deb" packages
  done
}

# fat_disk NAME MIB makes a FAT file system that holds ./NAME/*, in NAME.raw.
fat_disk() {
  mkfs.fat -C -n TINY "$1.raw" $(($2 * 1024)) >/dev/null
  mcopy -s -i "$1.raw" "$1"/* ::
}

# syslinux_disk NAME CMDLINE makes NAME.raw, of 96 MiB, which boots ./NAME/kernel and ./NAME/initrd under a BIOS.
syslinux_disk() {
  printf 'DEFAULT linux\nLABEL linux\nLINUX kernel\nINITRD initrd\nAPPEND %s\n' "$2" >"$1/syslinux.cfg"
  fat_disk "$1" 96
  syslinux --install "$1.raw"
}
