// Runs requests against a SavedModel with LoadSavedModel, the loader that TF Serving uses.
//
// Usage: run_signatures MODEL REQUEST_FOLDER...
// A request folder is named after its signature. It holds a TensorProto "in.NAME" for each input, and
// receives "out.NAME" for each output.

#include <filesystem>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "tensorflow/cc/saved_model/loader.h"
#include "tensorflow/core/framework/tensor.pb.h"
#include "tensorflow/core/platform/env.h"

namespace tf = tensorflow;

void Check(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << "\n";
  std::exit(1);
}

void Run(const tf::SavedModelBundle& model, const std::filesystem::path& folder) {
  const auto& signature = model.GetSignatures().at(folder.filename().string());

  std::vector<std::pair<std::string, tf::Tensor>> feeds;
  for (const auto& input : signature.inputs()) {
    tf::TensorProto proto;
    Check(tf::ReadBinaryProto(tf::Env::Default(), folder / ("in." + input.first), &proto));
    tf::Tensor tensor;
    if (!tensor.FromProto(proto)) Check(absl::InvalidArgumentError("not a tensor: " + input.first));
    feeds.emplace_back(input.second.name(), tensor);
  }

  std::vector<std::string> names, fetches;
  for (const auto& output : signature.outputs()) {
    names.push_back(output.first);
    fetches.push_back(output.second.name());
  }
  std::vector<tf::Tensor> results;
  Check(model.session->Run(feeds, fetches, {}, &results));

  for (size_t i = 0; i < results.size(); ++i) {
    tf::TensorProto proto;
    results[i].AsProtoField(&proto);
    Check(tf::WriteBinaryProto(tf::Env::Default(), folder / ("out." + names[i]), proto));
  }
}

int main(int argc, char** argv) {
  tf::SavedModelBundle model;
  Check(tf::LoadSavedModel({}, {}, argv[1], {"serve"}, &model));
  for (int i = 2; i < argc; ++i) Run(model, argv[i]);
}
