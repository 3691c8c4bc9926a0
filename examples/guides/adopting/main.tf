# Takes over guests that exist: legacy-db, and all whose names start with legacy-web.
terraform {
  required_providers {
    libvirt = { source = "terraform.local/local/libvirt" }
  }
}

import {
  to = libvirt_volume.db
  id = "default/legacy-db.qcow2"
}

import {
  to = libvirt_domain.db
  id = "legacy-db"
}

resource "libvirt_volume" "db" {
  name = "legacy-db.qcow2"
}

resource "libvirt_domain" "db" {
  name   = "legacy-db"
  memory = 1024

  disk { volume_id = libvirt_volume.db.id }
  network_interface { network_name = "default" }
}

data "libvirt_domains" "web" {
  name_regex = "^legacy-web"
}

locals {
  web = toset(data.libvirt_domains.web.domains[*].name)
}

import {
  for_each = local.web
  to       = libvirt_volume.web[each.key]
  id       = "default/${each.key}.qcow2"
}

import {
  for_each = local.web
  to       = libvirt_domain.web[each.key]
  id       = each.key
}

resource "libvirt_volume" "web" {
  for_each = local.web
  name     = "${each.key}.qcow2"
}

resource "libvirt_domain" "web" {
  for_each = local.web
  name     = each.key
  memory   = 1024

  disk { volume_id = libvirt_volume.web[each.key].id }
  network_interface { network_name = "default" }
}
