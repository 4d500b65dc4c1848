#pragma once

// Written by tools/make_tables.py.

#include "core/portable.h"

namespace torchext {

template <class T>
struct Tables;

template <>
struct Tables<float> {
  static constexpr float kLog2High = 0x1.62e4p-1;
  static constexpr float kLog2Low = 0x1.7f7d1cp-20;
  static constexpr float kStepsPerUnit = 0x1.715476p+5;
  static constexpr float kStepHigh = 0x1.62e43p-6;
  static constexpr float kStepLow = -0x1.05c61p-34;
  static TX_INLINE const float* inverse() {
    alignas(64) static constexpr float table[] = {
        0x1.54p+0, 0x1.5p+0, 0x1.48p+0, 0x1.4p+0,  0x1.3cp+0, 0x1.34p+0, 0x1.3p+0,  0x1.28p+0,
        0x1.24p+0, 0x1.2p+0, 0x1.1cp+0, 0x1.14p+0, 0x1.1p+0,  0x1.0cp+0, 0x1.08p+0, 0x1.04p+0,
        0x1p+0,    0x1.fp-1, 0x1.ep-1,  0x1.d4p-1, 0x1.c8p-1, 0x1.b8p-1, 0x1.bp-1,  0x1.a4p-1,
        0x1.98p-1, 0x1.9p-1, 0x1.88p-1, 0x1.7cp-1, 0x1.74p-1, 0x1.6cp-1, 0x1.64p-1, 0x1.5cp-1};
    return table;
  }
  static TX_INLINE const float* log_high() {
    alignas(64) static constexpr float table[] = {
        -0x1.2294p-2, -0x1.1674p-2, -0x1.fb9p-3, -0x1.c9p-3,  -0x1.af4p-3, -0x1.7ab8p-3, -0x1.5ffp-3, -0x1.2958p-3,
        -0x1.0d78p-3, -0x1.e27p-4,  -0x1.a92p-4, -0x1.342p-4, -0x1.f0ap-5, -0x1.774p-5,  -0x1.f84p-6, -0x1.fcp-7,
        0x0p+0,       0x1.042p-5,   0x1.086p-4,  0x1.701p-4,  0x1.da7p-4,  0x1.366p-3,   0x1.5bf8p-3, 0x1.95a8p-3,
        0x1.d1p-3,    0x1.f99p-3,   0x1.1178p-2, 0x1.315p-2,  0x1.4718p-2, 0x1.5d5cp-2,  0x1.741cp-2, 0x1.8b64p-2};
    return table;
  }
  static TX_INLINE const float* log_low() {
    alignas(64) static constexpr float table[] = {
        -0x1.fbcf7ap-22, -0x1.cababap-18, -0x1.86d5e4p-19, 0x1.070cacp-20,  0x1.b58bfap-18,  -0x1.20421cp-20,
        -0x1.83853cp-18, 0x1.683fp-18,    0x1.832f72p-23,  -0x1.db8abcp-22, -0x1.b4e92cp-18, 0x1.434f22p-19,
        -0x1.86008cp-20, -0x1.63d8ccp-19, 0x1.64f188p-18,  -0x1.5161f8p-20, 0x0p+0,          -0x1.44ec32p-18,
        -0x1.9d2988p-18, -0x1.67a8aap-19, 0x1.3b1c22p-19,  -0x1.a7f538p-22, -0x1.fca55ep-18, -0x1.291848p-18,
        0x1.bf932ap-18,  0x1.c6cb3cp-19,  0x1.d044fcp-19,  -0x1.c3c594p-19, 0x1.b84e38p-19,  -0x1.10535p-21,
        0x1.876c68p-18,  -0x1.95dd34p-20};
    return table;
  }
  static TX_INLINE const float* exp() {
    alignas(64) static constexpr float table[] = {
        0x1p+0,        0x1.059b0ep+0, 0x1.0b5586p+0, 0x1.11301ep+0, 0x1.172b84p+0, 0x1.1d4874p+0, 0x1.2387a6p+0,
        0x1.29e9ep+0,  0x1.306fep+0,  0x1.371a74p+0, 0x1.3dea64p+0, 0x1.44e086p+0, 0x1.4bfdaep+0, 0x1.5342b6p+0,
        0x1.5ab07ep+0, 0x1.6247ecp+0, 0x1.6a09e6p+0, 0x1.71f75ep+0, 0x1.7a1148p+0, 0x1.82589ap+0, 0x1.8ace54p+0,
        0x1.93737cp+0, 0x1.9c4918p+0, 0x1.a5503cp+0, 0x1.ae89fap+0, 0x1.b7f77p+0,  0x1.c199bep+0, 0x1.cb720ep+0,
        0x1.d5818ep+0, 0x1.dfc974p+0, 0x1.ea4afap+0, 0x1.f50766p+0};
    return table;
  }
  static TX_INLINE const float* exp_error() {
    alignas(64) static constexpr float table[] = {
        0x0p+0,          -0x1.947414p-25, 0x1.8d96d4p-25,  -0x1.dda2fcp-25, -0x1.9c0c22p-27, -0x1.a2fbb2p-25,
        0x1.964904p-25,  -0x1.2b0dbcp-25, 0x1.125002p-25,  -0x1.cde8cep-26, 0x1.370be4p-25,  0x1.336de2p-30,
        -0x1.0a355p-25,  -0x1.c541b4p-26, -0x1.00d8acp-27, -0x1.6cb284p-25, 0x1.26055cp-26,  0x1.8b2bb8p-26,
        -0x1.05cb44p-25, -0x1.1c2142p-26, 0x1.67a1cap-28,  -0x1.348e56p-25, 0x1.a3b5e4p-28,  -0x1.0b7ec8p-25,
        -0x1.f9c304p-27, -0x1.e4c886p-26, -0x1.6961b4p-28, -0x1.b5151ep-28, -0x1.a5217cp-28, -0x1.ab7132p-26,
        0x1.61428ep-28,  -0x1.2ad5f8p-27};
    return table;
  }
};

template <>
struct Tables<double> {
  static constexpr double kLog2High = 0x1.62e42fefa38p-1;
  static constexpr double kLog2Low = 0x1.ef35793c7673p-45;
  static constexpr double kStepsPerUnit = 0x1.71547652b82fep+5;
  static constexpr double kStepHigh = 0x1.62e42fefa39efp-6;
  static constexpr double kStepLow = 0x1.abc9e3b39803fp-61;
  static TX_INLINE const double* inverse() {
    alignas(64) static constexpr double table[] = {
        0x1.54p+0, 0x1.5p+0, 0x1.48p+0, 0x1.4p+0,  0x1.3cp+0, 0x1.34p+0, 0x1.3p+0,  0x1.28p+0,
        0x1.24p+0, 0x1.2p+0, 0x1.1cp+0, 0x1.14p+0, 0x1.1p+0,  0x1.0cp+0, 0x1.08p+0, 0x1.04p+0,
        0x1p+0,    0x1.fp-1, 0x1.ep-1,  0x1.d4p-1, 0x1.c8p-1, 0x1.b8p-1, 0x1.bp-1,  0x1.a4p-1,
        0x1.98p-1, 0x1.9p-1, 0x1.88p-1, 0x1.7cp-1, 0x1.74p-1, 0x1.6cp-1, 0x1.64p-1, 0x1.5cp-1};
    return table;
  }
  static TX_INLINE const double* log_high() {
    alignas(64) static constexpr double table[] = {-0x1.22941fbcf8p-2,
                                                   -0x1.1675cababap-2,
                                                   -0x1.fb9186d5e4p-3,
                                                   -0x1.c8ff7c79aap-3,
                                                   -0x1.af3c94e80cp-3,
                                                   -0x1.7ab890210ep-3,
                                                   -0x1.5ff3070a7ap-3,
                                                   -0x1.29552f82p-3,
                                                   -0x1.0d77e7cd08p-3,
                                                   -0x1.e27076e2bp-4,
                                                   -0x1.a926d3a4acp-4,
                                                   -0x1.341d7961bcp-4,
                                                   -0x1.f0a30c0118p-5,
                                                   -0x1.77458f633p-5,
                                                   -0x1.f829b0e78p-6,
                                                   -0x1.fc0a8b0fcp-7,
                                                   0x0p+0,
                                                   0x1.0415d89e78p-5,
                                                   0x1.08598b59e4p-4,
                                                   0x1.700d30aeacp-4,
                                                   0x1.da72763844p-4,
                                                   0x1.365fcb015ap-3,
                                                   0x1.5bf406b544p-3,
                                                   0x1.95a5adcf7p-3,
                                                   0x1.d1037f2656p-3,
                                                   0x1.f991c6cb3cp-3,
                                                   0x1.1178e8227ep-2,
                                                   0x1.314f1e1d36p-2,
                                                   0x1.4718dc271cp-2,
                                                   0x1.5d5bddf596p-2,
                                                   0x1.741d876c68p-2,
                                                   0x1.8b639a88b3p-2};
    return table;
  }
  static TX_INLINE const double* log_low() {
    alignas(64) static constexpr double table[] = {0x1.a6976f5eb0963p-44,
                                                   -0x1.8380e731f55c4p-44,
                                                   0x1.d572aab993c87p-47,
                                                   0x1.7794f689f8434p-45,
                                                   0x1.a4e633fcd9066p-52,
                                                   0x1.bdb9072534a58p-45,
                                                   0x1.8586f183bebf2p-44,
                                                   0x1.5b967f4471dfcp-44,
                                                   -0x1.cb2cd2ee2f482p-44,
                                                   0x1.a342c2af0003cp-45,
                                                   -0x1.563650bd22a9cp-44,
                                                   -0x1.1d0929983761p-44,
                                                   0x1.d599e83368e91p-45,
                                                   0x1.181dce586af09p-44,
                                                   -0x1.980267c7e09e4p-45,
                                                   -0x1.f1e7cf6d3a69cp-50,
                                                   0x0p+0,
                                                   -0x1.dddc7f461c516p-44,
                                                   -0x1.7e5dd7009902cp-46,
                                                   0x1.c1e8da99ded32p-49,
                                                   0x1.a89401fa71733p-46,
                                                   -0x1.fd3a0afb9691bp-44,
                                                   -0x1.27023eb68981cp-46,
                                                   0x1.7f22858a0ff6fp-47,
                                                   -0x1.84a7e75b6f6e4p-47,
                                                   -0x1.90d04cd7cc834p-44,
                                                   0x1.1ef78ce2d07f2p-44,
                                                   -0x1.8e27ad3213cb8p-45,
                                                   0x1.06c18fb4c14c5p-44,
                                                   -0x1.a0b2a08a465dcp-47,
                                                   -0x1.13a7b5b11cfa7p-44,
                                                   -0x1.05ae1e5e7047p-45};
    return table;
  }
  static TX_INLINE const double* exp() {
    alignas(64) static constexpr double table[] = {0x1p+0,
                                                   0x1.059b0d3158574p+0,
                                                   0x1.0b5586cf9890fp+0,
                                                   0x1.11301d0125b51p+0,
                                                   0x1.172b83c7d517bp+0,
                                                   0x1.1d4873168b9aap+0,
                                                   0x1.2387a6e756238p+0,
                                                   0x1.29e9df51fdee1p+0,
                                                   0x1.306fe0a31b715p+0,
                                                   0x1.371a7373aa9cbp+0,
                                                   0x1.3dea64c123422p+0,
                                                   0x1.44e086061892dp+0,
                                                   0x1.4bfdad5362a27p+0,
                                                   0x1.5342b569d4f82p+0,
                                                   0x1.5ab07dd485429p+0,
                                                   0x1.6247eb03a5585p+0,
                                                   0x1.6a09e667f3bcdp+0,
                                                   0x1.71f75e8ec5f74p+0,
                                                   0x1.7a11473eb0187p+0,
                                                   0x1.82589994cce13p+0,
                                                   0x1.8ace5422aa0dbp+0,
                                                   0x1.93737b0cdc5e5p+0,
                                                   0x1.9c49182a3f09p+0,
                                                   0x1.a5503b23e255dp+0,
                                                   0x1.ae89f995ad3adp+0,
                                                   0x1.b7f76f2fb5e47p+0,
                                                   0x1.c199bdd85529cp+0,
                                                   0x1.cb720dcef9069p+0,
                                                   0x1.d5818dcfba487p+0,
                                                   0x1.dfc97337b9b5fp+0,
                                                   0x1.ea4afa2a490dap+0,
                                                   0x1.f50765b6e454p+0};
    return table;
  }
  static TX_INLINE const double* exp_error() {
    alignas(64) static constexpr double table[] = {0x0p+0,
                                                   0x1.cd2523567f613p-55,
                                                   0x1.79aa65d837b6dp-54,
                                                   -0x1.556522a2fbd0ep-54,
                                                   -0x1.01b15eaa59348p-55,
                                                   0x1.aecf73e3a2f6p-54,
                                                   0x1.68efde3a8a894p-54,
                                                   0x1.2f7e16d09ab31p-55,
                                                   0x1.34d754db0abb6p-55,
                                                   -0x1.24aedcc4b5068p-54,
                                                   0x1.59f48a72a4c6dp-55,
                                                   0x1.363ed60c2ac11p-59,
                                                   0x1.690cebb7aafbp-56,
                                                   -0x1.8dec6bd0f385fp-56,
                                                   0x1.063e1e21c5409p-54,
                                                   -0x1.c33c53bef4da8p-55,
                                                   -0x1.3b3efbf5e2228p-54,
                                                   -0x1.81f647e5a3ecfp-56,
                                                   -0x1.b32dcb94da51dp-56,
                                                   -0x1.369b6f13b3734p-54,
                                                   0x1.db72fc1f0eab4p-55,
                                                   -0x1.da9b88b6c1e29p-58,
                                                   0x1.1affc2b91ce27p-56,
                                                   -0x1.1bbd1d3bcbb15p-54,
                                                   0x1.c1a7792cb3387p-55,
                                                   -0x1.8d6f438ad9334p-57,
                                                   0x1.36eae30af0cb3p-56,
                                                   0x1.76b2c6c921968p-57,
                                                   0x1.4a385a63d07a7p-56,
                                                   -0x1.2d52107b43e1fp-55,
                                                   -0x1.ff7128fd391fp-55,
                                                   0x1.a64a931d185eep-55};
    return table;
  }
};

}  // namespace torchext
