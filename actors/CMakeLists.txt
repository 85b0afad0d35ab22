include_directories(SYSTEM ${CAF_INCLUDE_DIR})
link_libraries(shoal_runtime)

shoal_folder(. LIBRARIES ${CAF_CORE_LIBRARY})
shoal_folder(net LIBRARIES CapnProto::capnp-rpc CapnProto::kj-tls PkgConfig::prometheus)
shoal_folder(server USES . net)
shoal_folder(client USES . net server)
