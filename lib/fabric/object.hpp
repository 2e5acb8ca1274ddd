// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What turns a C++ class into a libfabric object.
#pragma once

#include <atomic>
#include <memory>
#include <new>
#include <system_error>
#include <type_traits>
#include <utility>

#include <rdma/fabric.h>

namespace udlink::fabric {

// The base of every object. Handle is the fid_* structure that the application holds.
template <class Handle>
class Object : public Handle {
public:
    Object(const Object &) = delete;
    Object &operator=(const Object &) = delete;

    // Objects that depend on this one, which cannot be closed before them.
    std::atomic<unsigned> users = 0;

    static Object *from(Handle *handle) { return static_cast<Object *>(handle); }
    static Object *from(fid_t base) { return from(reinterpret_cast<Handle *>(base)); }

protected:
    Object(size_t kind, const fi_ops &base_ops, void *context) : Handle{}
    {
        this->fid = {.fclass = kind, .context = context, .ops = const_cast<fi_ops *>(&base_ops)};
    }
    ~Object() = default;
};

struct Release {
    void operator()(auto *object) const { object->users--; }
};

// Keeps an object open.
template <class T>
using Use = std::unique_ptr<T, Release>;

template <class T>
[[nodiscard]] Use<T> use(T &object)
{
    object.users++;
    return Use<T>(&object);
}

// Constructors refuse by throwing; guarded() turns that into libfabric's negative code.
[[noreturn]] inline void refuse(int code)
{
    throw std::system_error(code, std::generic_category());
}

template <class Body>
auto guarded(Body body) noexcept -> decltype(body())
{
    try {
        return body();
    } catch (const std::system_error &error) {
        return -error.code().value();
    } catch (const std::exception &) {
        return -FI_ENOMEM;
    }
}

// Method<&T::f>::call is f as an entry of an operations table.
template <auto member>
struct Method;

template <class T, class Result, class... Args, Result (T::*member)(Args...)>
struct Method<member> {
    template <class Handle>
    static Result call(Handle *handle, Args... args) noexcept
    {
        return guarded([&] { return (static_cast<T &>(*T::from(handle)).*member)(args...); });
    }
};

// The entry that opens a T under a Parent.
template <class T, class Parent, class ParentHandle, class Attr, class Handle>
int open_object(ParentHandle *parent, Attr *attr, Handle **handle, void *context) noexcept
{
    if (!attr || !handle)
        return -FI_EINVAL;
    return guarded([&] {
        *handle = new T(*static_cast<Parent *>(parent), *attr, context);
        return 0;
    });
}

template <class T>
int close_object(fid_t handle) noexcept
{
    auto *object = &static_cast<T &>(*T::from(handle));
    if (object->users)
        return -FI_EBUSY;
    delete object;
    return 0;
}

// Converts to an entry of any type, which returns -FI_ENOSYS.
inline constexpr struct Unsupported {
    template <class Result, class... Args>
    using Entry = Result (*)(Args...);

    template <class Result, class... Args>
    constexpr operator Entry<Result, Args...>() const
    {
        return [](Args...) -> Result { return -FI_ENOSYS; };
    }
} unsupported;

template <class T>
constexpr fi_ops base_ops(decltype(fi_ops::bind) bind = unsupported,
                          decltype(fi_ops::control) control = unsupported)
{
    return {.size = sizeof(fi_ops),
            .close = close_object<T>,
            .bind = bind,
            .control = control,
            .ops_open = unsupported,
            .tostr = nullptr,
            .ops_set = unsupported};
}

} // namespace udlink::fabric
